import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { agentTools, type McpCaller } from "./agent-tools.ts";

interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly body: unknown;
  /** Tells one key's requests from another's. */
  readonly keyHash: string;
}

/**
 * The calls under way on this node. A client of the 2025 protocol cancels one by its number, in another request. It is
 * given a session id only to tell its numbers from those of other clients.
 */
const calls = new Map<string, () => void>();

/** Answers one request of MCP's Streamable HTTP. */
export async function serveMcp(exchange: Exchange, caller: McpCaller, version: string): Promise<void> {
  const { request, response, body, keyHash } = exchange;
  const { method, id, params } = Object(body);
  const client = request.headers["mcp-session-id"];
  const nameOf = (call: unknown): string => JSON.stringify([keyHash, client, call]);
  if (method === "initialize") response.setHeader("mcp-session-id", randomUUID());
  if (method === "notifications/cancelled") calls.get(nameOf(params?.requestId))?.();

  const cancelled = new AbortController();
  const name = client && method === "tools/call" ? nameOf(id) : undefined;
  if (name) calls.set(name, () => cancelled.abort());
  const signal = AbortSignal.any([caller.signal, cancelled.signal]);
  // A stream has keep-alives, which a long call needs on its way through a proxy. There is nothing to subscribe to.
  const handler = createMcpHandler(() => agentTools({ ...caller, signal }, version), {
    responseMode: "sse",
    maxSubscriptions: 0,
  });
  try {
    await toNodeHandler(handler)(request, response, body);
  } finally {
    if (name) calls.delete(name);
    await handler.close();
  }
}
