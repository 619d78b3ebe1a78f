// Finds out, over HTTP, what is at the configured address and what it knows of a model.

import { z } from "zod";
import type { GatewayKey } from "../../app/gateway-key.ts";
import { failure, hasCode } from "../../core/failure.ts";
import { fetchDirectly } from "../../core/proxy/http1.ts";
import type { Target } from "./client.ts";

const PROBE_TIMEOUT_MS = 5000;

const refusal = z.object({ error: z.object({ message: z.string() }) });
const entry = z.object({ context_window: z.number() });

/** Asks without the key, and knows a Caretgate by how it refuses. Fails if something else has the address. */
export async function isGatewayAt(url: string): Promise<boolean> {
  try {
    const response = await fetchDirectly(`${url}/v1/models`, {
      redirect: "manual",
      signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
    });
    if (response.status === 401 && asksForKey(await response.json())) return true;
  } catch (caught) {
    if (caught instanceof Error && hasCode(caught.cause, "ECONNREFUSED")) return false;
  }
  throw failure(`${url} does not answer as a Caretgate. Check --host and --port, or use --port 0 to start a new one.`);
}

/** `model` may end in `[parameters]`, which the gateway checks, and which decide its window. */
export async function targetAt(url: string, key: GatewayKey, model: string): Promise<Target> {
  const body = await fetchDirectly(`${url}/v1/models/${encodeURIComponent(model)}`, {
    headers: { authorization: `Bearer ${key.value}` },
  })
    .then((response) => response.json())
    .catch(() => undefined);
  if (asksForKey(body)) {
    throw failure(
      `The gateway at ${url} refuses the key in ${key.file ?? "CARETGATE_API_KEY"}. ` +
        "Use the --data-dir or CARETGATE_API_KEY that it was started with.",
    );
  }
  const contextWindow = entry.safeParse(body).data?.context_window;
  if (!contextWindow) throw failure(refusal.safeParse(body).data?.error.message ?? `${url} did not describe ${model}.`);
  return { url, model, contextWindow };
}

/** Tells our refusal of a client's key from any other, such as Cursor's of the account's. */
function asksForKey(body: unknown): boolean {
  return refusal.safeParse(body).data?.error.message.includes("`caretgate key`") ?? false;
}
