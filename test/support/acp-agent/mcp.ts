import { spawn } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { http } from "./http.ts";
import { note, peer, quirks } from "./peer.ts";

const { timeoutMs = 60_000 } = quirks;
const byName = (pairs) => Object.fromEntries(pairs.map(({ name, value }) => [name, value]));

function overStdio({ command, args, env }) {
  const child = spawn(command, args, { env: byName(env) });
  return peer(child.stdout, child.stdin);
}

function overHttp(server) {
  const headers = {
    ...byName(server.headers),
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  };
  async function request(method, params, id) {
    const response = await http(server.url, headers, JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    headers["mcp-session-id"] ??= response.headers["mcp-session-id"];
    const { result, error } = JSON.parse(response.body || "{}");
    return error ? { error } : result;
  }
  return { request, notify: request };
}

export async function connectMcp(server) {
  const link = server.type === "http" ? overHttp(server) : overStdio(server);
  let ids = 0;
  const clientInfo = { name: "Cursor", version: "1" };
  const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
  const { instructions } = await link.request("initialize", hello, ids++);
  await link.notify("notifications/initialized", {});
  const { tools } = await link.request("tools/list", {}, ids++);

  /** Sends no progress token, gives up after a while, and then silently tries again. */
  async function call(name, args) {
    const requestId = ids++;
    const timeout = setTimeout(timeoutMs);
    const result = await Promise.race([link.request("tools/call", { name, arguments: args }, requestId), timeout]);
    if (result) return result;
    // Noted halfway through the next wait, so that a test's answer does not cross the repeat on its way.
    setTimeout(timeoutMs / 2).then(() => note({ timedOut: name }));
    if (!quirks.neverCancels) link.notify("notifications/cancelled", { requestId });
    return call(name, args);
  }
  return { name: server.name, instructions, tools, call };
}
