import type { FastifyContextConfig, FastifyInstance, FastifyReply } from "fastify";
import { CaretgateError } from "../../core/error.ts";
import { originOf } from "../http/caller.ts";
import { whenClientLeaves } from "../http/event-stream.ts";
import type { ServerOptions } from "../options.ts";

/** Serves the agents over MCP's Streamable HTTP. */
export function mcpRoute(app: FastifyInstance, options: ServerOptions): void {
  const configOf = (summary: string): FastifyContextConfig => ({ takesNamedKeys: true, operation: { summary } });
  const config = configOf("Call the agents as MCP tools, over Streamable HTTP");
  app.post("/mcp", { config }, (_request, reply) => options.traffic.track(serve(options, reply)));
  // By this status, clients know that there is no stream to listen on and no session to end.
  app.route({
    method: ["GET", "DELETE"],
    url: "/mcp",
    config: configOf("Always 405: the MCP server takes only POST"),
    handler: (_request, reply) => reply.code(405).header("allow", "POST").send(),
  });
}

async function serve({ host, about }: ServerOptions, reply: FastifyReply): Promise<void> {
  const { request } = reply;
  const { person, namedKey, keyHash, log, body } = request;
  if (!host) throw new CaretgateError("not_found", "This server hosts no agents. Start it with --agents DIR.");
  if (body === undefined) throw new CaretgateError("invalid_request", "The body must be a JSON-RPC message.");
  const { serveMcp } = await import("../../channels/mcp/serve.ts");
  const sessions = host.sessionsOf(person.name, namedKey?.name);
  const caller = { sessions, origin: originOf(request), signal: whenClientLeaves(reply), log };
  const response = reply.hijack().raw;
  for (const [name, value] of Object.entries(reply.getHeaders())) if (value) response.setHeader(name, value);
  await serveMcp({ request: request.raw, response, body, keyHash }, caller, about.version);
}
