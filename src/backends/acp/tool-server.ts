import { hash, randomBytes, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { McpServer } from "@agentclientprotocol/sdk";
import { NodeStreamableHTTPServerTransport } from "@modelcontextprotocol/node";
import { type CallToolResult, Server } from "@modelcontextprotocol/server";
import { entryFile } from "../../core/package-files.ts";
import {
  type ImagePart,
  imageData,
  type JsonObject,
  type Tool,
  type ToolResult,
  textPart,
} from "../../core/transcript.ts";
import { refusalText, toolNamer } from "../cursor/tools.ts";

/** The name under which the agent knows the client's tools. */
export const PROVIDER = "caller";
const BRIDGE = entryFile("backends/acp/bridge");
const MAX_CALL_BYTES = 64 * 1024 * 1024;

/** `name` is the declared one. `signal` aborts when the agent gives up waiting. */
type CallHandler = (name: string, input: JsonObject, signal: AbortSignal) => Promise<ToolResult>;

/** Serves one conversation's tools over MCP, on loopback, to whoever has its token. */
export class ToolServer {
  readonly #tools: ReadonlyMap<string, Tool>;
  readonly #onCall: CallHandler;
  readonly #authorization = `Bearer ${randomBytes(32).toString("base64url")}`;
  readonly #transports = new Map<unknown, NodeStreamableHTTPServerTransport>();
  readonly #listing = Promise.withResolvers<void>();
  readonly #http = createServer((request, response) => this.#serve(request, response).catch(() => response.destroy()));
  #wasListed = false;

  constructor(tools: readonly Tool[], onCall: CallHandler) {
    const nameOf = toolNamer(tools);
    this.#tools = new Map(tools.map((tool) => [nameOf(tool.name), tool]));
    this.#onCall = onCall;
  }

  /** Resolves when the agent first asks for the tools. */
  get listed(): Promise<void> {
    return this.#listing.promise;
  }

  get wasListed(): boolean {
    return this.#wasListed;
  }

  /** Starts to listen, and gives the entry for `session/new`. */
  async listen(overHttp: boolean): Promise<McpServer> {
    await once(this.#http.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(this.#http.address() as AddressInfo).port}/mcp`;
    const value = this.#authorization;
    if (overHttp) return { type: "http", name: PROVIDER, url, headers: [{ name: "Authorization", value }] };
    const env = [{ name: "MCP_AUTHORIZATION", value }];
    return { name: PROVIDER, command: process.execPath, args: [BRIDGE, url], env };
  }

  async close(): Promise<void> {
    this.#http.close().closeAllConnections();
    await Promise.all(Array.from(this.#transports.values(), (transport) => transport.close()));
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { authorization = "", "mcp-session-id": id } = request.headers;
    if (!timingSafeEqual(hash("sha256", authorization, "buffer"), hash("sha256", this.#authorization, "buffer"))) {
      return void response.writeHead(401).end();
    }
    const transport = id === undefined ? await this.#connect() : this.#transports.get(id);
    if (transport) await transport.handleRequest(request, response);
    else response.writeHead(404).end();
  }

  async #connect(): Promise<NodeStreamableHTTPServerTransport> {
    const instructions = refusalText([...this.#tools.keys()]);
    const server = new Server({ name: PROVIDER, version: "1" }, { capabilities: { tools: {} }, instructions });
    server.setRequestHandler("tools/list", () => {
      this.#wasListed = true;
      this.#listing.resolve();
      // One schema without this type would make an MCP client reject the whole list.
      const tools = Array.from(this.#tools, ([name, { description, inputSchema }]) => ({
        name,
        description,
        inputSchema: { ...inputSchema, type: "object" as const },
      }));
      return { tools };
    });
    server.setRequestHandler("tools/call", async ({ params }, { mcpReq, http }) => {
      const tool = this.#tools.get(params.name);
      if (!tool) return toMcp({ content: [textPart(`There is no such tool. ${instructions}`)], isError: true });
      const signal = AbortSignal.any([mcpReq.signal, ...(http?.req ? [http.req.signal] : [])]);
      return toMcp(await this.#onCall(tool.name, (params.arguments ?? {}) as JsonObject, signal));
    });
    const transport: NodeStreamableHTTPServerTransport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void this.#transports.set(id, transport),
      enableJsonResponse: true,
      maxRequestBodySize: MAX_CALL_BYTES,
    });
    await server.connect(transport);
    return transport;
  }
}

function toMcp({ content, isError }: ToolResult): CallToolResult {
  return { content: content.map((part) => (part.type === "text" ? part : imageBlock(part))), isError };
}

/** ACP and MCP give an image the same form. */
export function imageBlock(part: ImagePart): { type: "image"; data: string; mimeType: string } {
  const { base64, mediaType } = imageData(part);
  return { type: "image", data: base64, mimeType: mediaType };
}
