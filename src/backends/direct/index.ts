import { setTimeout as sleep } from "node:timers/promises";
import type { Backend } from "../../core/backend.ts";
import { inParts, needsParts } from "../cursor/parts.ts";
import { Account } from "./account.ts";
import { Catalog } from "./catalog.ts";
import { Endpoint } from "./endpoint.ts";
import { DirectRun, type Route } from "./run.ts";

interface DirectBackendOptions {
  readonly apiKey: string;
  readonly teamId?: number | undefined;
  readonly http1: boolean;
  /** Caretgate's own, with which it identifies itself. */
  readonly version: string;
}

/** Creation waits no longer than this for the warm-up, which goes on behind it. */
const WARM_UP_MS = 1000;
const HEARTBEAT_MS = 3000;

/** Reads `CURSOR_BACKEND_URL` when it is called. A bad key or an unreachable Cursor fails only the requests. */
export async function createDirectBackend({ apiKey, teamId, http1, version }: DirectBackendOptions): Promise<Backend> {
  const account = new Account(apiKey, version, teamId);
  const catalog = new Catalog(account);
  const endpoint = new Endpoint(account, http1);
  const route: Route = { account, catalog, endpoint, runs: new Set() };
  const warmUp = endpoint.transport().then((transport) => transport.warm());
  await Promise.race([warmUp.catch(() => {}), sleep(WARM_UP_MS, undefined, { ref: false })]);
  const heartbeats = setInterval(() => {
    for (const run of route.runs) run.heartbeat();
  }, HEARTBEAT_MS).unref();

  return {
    name: "direct",
    gatesBuiltins: false,

    models: () => catalog.fetch().catch((caught: unknown) => Promise.reject(account.explain(caught))),

    // This route sends each message by itself, so only one that is too large needs parts.
    inParts: (request) => (request.messages.some(needsParts) ? inParts(request) : undefined),

    start: (request) => new DirectRun(route, request),

    async close() {
      clearInterval(heartbeats);
      for (const run of route.runs) run.cancel();
      account.close();
      await endpoint.close();
    },
  };
}
