import type { FastifyInstance } from "fastify";
import { CaretgateError } from "../../core/error.ts";
import type { ServerOptions } from "../options.ts";

/** It is read before anyone is known, so it is far less than the API takes. */
const MAX_BODY_BYTES = 5 * 1024 * 1024;

/** The route takes no key: a channel verifies its own caller, by the bytes of the body. */
export function channelRoute(app: FastifyInstance, { channels }: ServerOptions): void {
  const operation = { summary: "Deliver an event to a channel, which verifies its sender itself" };
  app.post<{ Params: { agent: string; name: string }; Body: Buffer<ArrayBuffer> | undefined }>(
    "/channels/:agent/:name",
    { bodyLimit: MAX_BODY_BYTES, config: { isPublic: true, keepsBytes: true, operation } },
    ({ params, url, protocol, host, body, raw }) => {
      if (!channels) throw new CaretgateError("not_found", "This gateway hosts no agents. Start it with --agents.");
      const headers = Object.entries(raw.headers).map(([name, value]): [string, string] => [name, String(value)]);
      const address = URL.parse(url, `${protocol}://${host}`) ?? new URL(url, "http://localhost");
      return channels.receive(params.agent, params.name, new Request(address, { method: "POST", headers, body }));
    },
  );
}
