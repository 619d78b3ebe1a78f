import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest, OutgoingHttpHeaders } from "node:http";
import type { ClientHttp2Stream } from "node:http2";
import type { Readable } from "node:stream";

const RUN_PATH = /\/Run(SSE)?$/;
const REQUEST_ID = "x-request-id";

/**
 * Reports the end of each run's stream, by its request id. While a call waits, the SDK says nothing of that for up to
 * three seconds. A command that was allowed in that time would be started, and then killed half-way.
 */
export function watchStreams(onEnd: (requestId: string) => void): void {
  const watch = (stream: Readable, id: unknown): void => {
    for (const event of ["end", "close"]) stream.once(event, () => onEnd(String(id)));
  };
  subscribe("http2.client.stream.created", (message) => {
    const { stream, headers } = message as { stream: ClientHttp2Stream; headers: OutgoingHttpHeaders };
    if (RUN_PATH.test(String(headers[":path"]))) watch(stream, headers[REQUEST_ID]);
  });
  subscribe("http.client.response.finish", (message) => {
    const { request, response } = message as { request: ClientRequest; response: Readable };
    if (RUN_PATH.test(request.path)) watch(response, request.getHeader(REQUEST_ID));
  });
}
