import type { z } from "zod";

/** What the OpenAPI document says of a route. The schemas are those by which the route checks its requests. */
export interface Operation {
  readonly summary: string;
  readonly headers?: z.ZodType;
  readonly query?: z.ZodType;
  readonly body?: z.ZodType;
  readonly response?: z.ZodType;
  /** That of the response, if it is not JSON. */
  readonly mediaType?: string;
  /** The body of an error, if more is known of it than its message. */
  readonly failure?: z.ZodType;
}
