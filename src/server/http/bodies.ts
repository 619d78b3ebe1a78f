import { finished } from "node:stream";
import { getHeapStatistics } from "node:v8";
import type { FastifyInstance } from "fastify";
import { CaretgateError } from "../../core/error.ts";
import { parseJson } from "../../core/input/json.ts";
import { decompress } from "./encodings.ts";

/** The size from which a body counts against the shared budget. Smaller ones are always accepted. */
const LARGE_BYTES = 1024 * 1024;
/**
 * The budget for large bodies, as a part of the heap. It is small, since handling a body takes several times its size.
 */
const SHARE_OF_HEAP = 1 / 8;

/** Takes room in the budget for a body of this size, and returns what gives it back. Throws if there is none. */
export type HoldBody = (bytes: number) => () => void;

/**
 * Reads every body as JSON, whatever it is labelled: `curl -d` calls it a form. Limits apply once it is decompressed,
 * and large ones share a budget.
 */
export function readBodies(
  app: FastifyInstance,
  budget = getHeapStatistics().heap_size_limit * SHARE_OF_HEAP,
): HoldBody {
  let held = 0;
  const hold: HoldBody = (size) => {
    if (size < LARGE_BYTES) return () => {};
    if (held > 0 && held + size > budget) {
      throw new CaretgateError("rate_limited", "Too many large requests are under way.", { retryAfterSeconds: 2 });
    }
    held += size;
    return () => {
      held -= size;
    };
  };
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (request, bytes: Buffer, done) => {
    const encoding = request.headers["content-encoding"]?.toLowerCase();
    if (!encoding || encoding === "identity" || bytes.length === 0) return done(null, bytes);
    decompress(bytes, encoding, request.routeOptions.bodyLimit).then((plain) => done(null, plain), done);
  });
  app.addHook("preValidation", (request, reply, done) => {
    const bytes = request.body as Buffer | undefined;
    const size = bytes?.length ?? 0;
    if (size >= LARGE_BYTES) finished(reply.raw, hold(size));
    request.body = size === 0 ? undefined : parseJson(new TextDecoder().decode(bytes));
    done();
  });
  return hold;
}
