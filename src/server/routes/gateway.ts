import type { FastifyInstance } from "fastify";
import { apiRequestOf } from "../api-request.ts";
import type { ServerOptions } from "../options.ts";
import { generate } from "./generate.ts";

/** Serves the routes that the dialects declare. */
export function gatewayRoutes(app: FastifyInstance, options: ServerOptions): void {
  for (const route of options.dialects.flatMap(({ routes }) => routes)) {
    const { method, path: url, operation } = route;
    if ("decode" in route) {
      app.route({
        method,
        url,
        config: { operation, takesPeers: true, takesNamedKeys: true, startsRuns: "model" },
        handler: (_request, reply) => options.traffic.track(generate(options, route, reply)),
      });
    } else {
      app.route({
        method,
        url,
        config: { operation, takesNamedKeys: true },
        handler: async (request) => route.answer(apiRequestOf(options, request)),
      });
    }
  }
}
