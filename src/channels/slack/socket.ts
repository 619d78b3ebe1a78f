// Socket Mode: Slack's events over a WebSocket that we open.
import { once } from "node:events";
import { z } from "zod";
import { CaretgateError } from "../../core/error.ts";
import { agentFor } from "../../core/proxy/http1.ts";
import type { SlackApi } from "./api.ts";

/** A laptop that has slept holds a dead connection, and only a ping finds that out. */
const PING_EVERY_MS = 15_000;

const ENVELOPE = z.object({ type: z.string(), envelope_id: z.string().optional(), payload: z.unknown().optional() });

/**
 * Holds one connection until it ends. An envelope is acknowledged once `handle` has taken it, and otherwise Slack sends
 * it again.
 */
export async function holdSocket(
  api: SlackApi,
  handle: (payload: unknown) => Promise<unknown>,
  signal: AbortSignal,
): Promise<void> {
  const { WebSocket } = await import("ws");
  const { url } = await api<{ url: string }>("apps.connections.open", {}, signal);
  const agent = agentFor(new URL(url.replace(/^ws/, "http")));
  const socket = new WebSocket(url, { agent, handshakeTimeout: PING_EVERY_MS });
  let isAlive = true;
  const watchdog = setInterval(() => {
    if (!isAlive) socket.terminate();
    else if (socket.readyState === socket.OPEN) socket.ping();
    isAlive = false;
  }, PING_EVERY_MS);

  async function take(text: string): Promise<void> {
    const { type, envelope_id, payload } = ENVELOPE.parse(JSON.parse(text));
    if (type === "disconnect") socket.close();
    if (!envelope_id) return;
    await handle(payload);
    socket.send(JSON.stringify({ envelope_id }));
  }

  socket.on("pong", () => {
    isAlive = true;
  });
  // The inbox logs what it refuses.
  socket.on("message", (data) => void take(String(data)).catch(() => {}));
  try {
    await once(socket, "close", { signal });
  } catch (caught) {
    const { code, name } = caught as NodeJS.ErrnoException;
    throw new CaretgateError("unavailable", `The connection to Slack failed (${code ?? name}).`);
  } finally {
    clearInterval(watchdog);
    socket.on("error", () => {}).terminate();
  }
}
