import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Archive, Dialect } from "../../core/dialect.ts";
import { CaretgateError } from "../../core/error.ts";
import { chat } from "../../dialects/chat/index.ts";
import { countTokens, messages } from "../../dialects/messages/index.ts";
import { deleteResponse, getResponse, responses } from "../../dialects/responses/index.ts";
import type { ServerOptions } from "../options.ts";
import { generate } from "./generate.ts";

const DIALECTS: Readonly<Record<string, Dialect>> = {
  "/v1/chat/completions": chat,
  "/v1/responses": responses,
  "/v1/messages": messages,
};

type ById = { Params: { id: string } };

export function gatewayRoutes(app: FastifyInstance, options: ServerOptions): void {
  for (const [path, dialect] of Object.entries(DIALECTS)) {
    app.post(path, { config: { takesPeers: true } }, (_request, reply) =>
      options.traffic.track(generate(options, dialect, reply)),
    );
  }
  app.post("/v1/messages/count_tokens", async ({ body }) => countTokens(body));

  const archiveOf = (request: FastifyRequest): Archive => options.store.archive(request.person.name);
  app.get<ById>("/v1/responses/:id", (request) => getResponse(archiveOf(request), request.params.id));
  app.delete<ById>("/v1/responses/:id", (request) => deleteResponse(archiveOf(request), request.params.id));

  // Codex tries a WebSocket first. It falls back at once on this status, and only after seven tries on any other.
  app.get("/v1/responses", async (_request, reply) => {
    const error = new CaretgateError("invalid_request", "WebSockets are not supported. POST to this route instead.");
    return reply.code(426).send(responses.error(error).body);
  });
}

/** Whose error shape a request expects. The routes that all clients share go by Anthropic's version header. */
export function dialectOf({ url, headers }: FastifyRequest): Dialect {
  const [, byPath] = Object.entries(DIALECTS).find(([path]) => url.startsWith(path)) ?? [];
  return byPath ?? (headers["anthropic-version"] ? messages : chat);
}
