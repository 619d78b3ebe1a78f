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

const HEARTBEAT_MS = 3000;

/** Reads `CURSOR_BACKEND_URL` when it is called. A bad key or an unreachable Cursor fails only the requests. */
export async function createDirectBackend({ apiKey, teamId, http1, version }: DirectBackendOptions): Promise<Backend> {
  const account = new Account(apiKey, version, teamId);
  const catalog = new Catalog(account);
  const endpoint = new Endpoint(account, http1);
  const route: Route = { account, catalog, endpoint, runs: new Set() };
  const heartbeats = setInterval(() => {
    for (const run of route.runs) run.heartbeat();
  }, HEARTBEAT_MS).unref();

  return {
    name: "direct",
    gatesBuiltins: false,

    warmUp: () =>
      endpoint
        .transport()
        .then((transport) => transport.warm())
        .catch(() => {}),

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
