import type { Breakers } from "../accounts/account.ts";
import { Catalog } from "../accounts/catalog.ts";
import { Prices } from "../accounts/prices.ts";
import { Team, type TeamOptions } from "../accounts/team.ts";
import { cursorProxy } from "../backends/cursor/address.ts";
import { withCustomSystemPrompt } from "../backends/cursor/system-prompt.ts";
import { withTimeout } from "../core/async/timeout.ts";
import type { Backend } from "../core/backend.ts";
import type { ErrorLog } from "../core/error.ts";
import { failure } from "../core/failure.ts";
import { OWNER } from "../core/ids.ts";
import { Runs, type RunsOptions } from "../runs/runs.ts";
import type { Checkpoints } from "../store/checkpoints.ts";
import type { Store } from "../store/store.ts";
import { cursorKey } from "./credential.ts";
import { manifest } from "./manifest.ts";
import { divertSdkChatter } from "./sdk-chatter.ts";
import type { Settings } from "./settings/table.ts";
import { openStore } from "./storage.ts";

/** Cursor, or the simulator in its place, and the database that remembers what it said. */
export interface Upstream {
  readonly backend: Backend;
  readonly catalog: Catalog;
  readonly catalogOf: TeamOptions["catalogOf"];
  readonly store: Store;
  readonly checkpoints: Checkpoints | undefined;
  readonly breakers: Breakers;
  readonly prices: Prices;
  /** Opens the same backend on another person's key. */
  readonly openBackend: TeamOptions["openBackend"];
  close(): Promise<void>;
}

interface Log extends ErrorLog {
  warn(message: string): void;
}

interface Account {
  /** Is asked only by a backend that needs a key. */
  apiKey(): Promise<string>;
  close?(): Promise<void>;
}

/** How long the start waits for a Cursor that is slow or cannot be reached. */
const WARM_UP_MS = 1000;
const DIRECT_WARNING =
  "caretgate: the direct backend is unofficial. Cursor's terms may forbid it, and using it puts your account at risk.";

/** Each is imported only when it is chosen. */
const BACKENDS: Record<Settings["backend"], (settings: Settings, account: Account) => Promise<Backend>> = {
  async sdk({ dataDir, teamId, http1 }, account) {
    const apiKey = await account.apiKey();
    const { createSdkBackend } = await import("../backends/sdk/index.ts");
    return createSdkBackend({ apiKey, teamId, dataDir, http1 });
  },
  async acp(settings) {
    const { createAcpBackend } = await import("../backends/acp/index.ts");
    const { "acp.maxProcesses": maxProcesses, "acp.idleTimeout": idleMs } = settings;
    return createAcpBackend({ env: process.env, maxProcesses, idleMs });
  },
  async direct({ teamId, http1 }, account) {
    const apiKey = await account.apiKey();
    const { createDirectBackend } = await import("../backends/direct/index.ts");
    return createDirectBackend({ apiKey, teamId, http1, version: manifest.version });
  },
};

/** Opens the backend on the account of the person who is named. */
async function openBackend(settings: Settings, account: Account, name: string, log?: Log): Promise<Backend> {
  const backend = await BACKENDS[settings.backend](settings, account);
  if (!settings.customSystemPrompt) return backend;
  const warn = (message: string): void => (log ? log.warn(message) : console.error(`caretgate: ${message}`));
  if (settings.backend === "acp") {
    warn("customSystemPrompt has no effect on the acp backend, where system prompts lead the first message");
    return backend;
  }
  return withCustomSystemPrompt(backend, () =>
    warn(`Cursor has not enabled customSystemPrompt for the account of ${name}, so it is off for them until a restart`),
  );
}

/** `givenKey` takes the place of the owner's Cursor credential. */
export async function openUpstream(settings: Settings, log?: Log, givenKey?: string): Promise<Upstream> {
  if (settings.demo && settings.backend === "acp") {
    throw failure("The demo cannot use the acp backend, since Cursor's CLI would reach your real account. Choose sdk.");
  }
  if (settings.teamId !== undefined && settings.backend === "acp") {
    throw failure("The acp backend cannot tell Cursor's CLI which team pays. Unset teamId, or choose sdk.");
  }
  const account: Account = settings.demo
    ? await simulatedAccount()
    : { apiKey: async () => givenKey ?? cursorKey(settings.dataDir) };
  // A malformed proxy variable stops the start. On `acp` it is Cursor's CLI that reads it.
  if (settings.backend !== "acp") cursorProxy();
  divertSdkChatter(settings.logLevel === "debug");
  const backend = await openBackend(settings, account, OWNER, log);
  if (settings.backend === "direct") console.error(DIRECT_WARNING);
  const store = await openStore(settings).catch(async (caught: unknown) => {
    await backend.close();
    throw caught;
  });
  // The simulator's windows must not be remembered as those of the real models.
  const windows = settings.demo ? new Map<string, number>() : await store.reportedWindows();
  const catalogOf: Upstream["catalogOf"] = (backend) => {
    const {
      "models.aliases": aliases,
      "models.fallback": fallback,
      "models.contextWindows": contextWindows,
    } = settings;
    return new Catalog(backend, { aliases, fallback, contextWindows }, windows, log);
  };
  // The team is the owner's choice for the owner's key. Another person may not even belong to it.
  const openForUser = (key: string, name: string): Promise<Backend> =>
    openBackend({ ...settings, teamId: undefined }, { apiKey: async () => key }, name, log);
  return {
    backend,
    catalog: catalogOf(backend),
    catalogOf,
    store,
    checkpoints: store.checkpoints(settings.demo ? `${backend.name} demo` : backend.name),
    breakers: breakersOf(settings),
    prices: new Prices(settings["models.prices"]),
    // Cursor's CLI uses the owner's sign-in, and cannot be fully confined.
    openBackend: settings.backend === "acp" ? undefined : openForUser,
    async close() {
      await backend.close();
      await account.close?.();
      await store.close();
    },
  };
}

/**
 * Does what the first request would otherwise wait for, and leaves any failure for that request to report. Resolves when
 * the gateway may print its address.
 */
export async function warmUp(upstream: Upstream, log: Log): Promise<void> {
  const { backend, prices } = upstream;
  // On `acp` the catalog takes a process, so there it waits for a request.
  if (backend.name === "acp") return;
  const setUp = (): Promise<unknown> => Promise.all([backend.warmUp?.(), fetchCatalog(upstream, log)]);
  // The SDK's set-up is long work for this thread, and a client can be starting meanwhile.
  if (backend.name === "sdk") setImmediate(setUp);
  else await withTimeout(WARM_UP_MS, Promise.all([setUp(), prices.load()]), () => {});
}

async function fetchCatalog({ catalog, prices }: Upstream, log: Log): Promise<void> {
  const models = await catalog.list().catch(() => undefined);
  const unused = models ? prices.unused(models) : [];
  if (unused.length > 0)
    log.warn(`These in models.prices are not the id of any of the owner's models: ${unused.join(", ")}.`);
}

/** The owner, whose account `upstream` is, and everyone who has been added. */
export function teamOf(upstream: Upstream, { hasGuests = false } = {}): Team {
  const { backend, catalog, breakers, catalogOf, store, openBackend } = upstream;
  return new Team({
    users: store.users,
    keys: store.keys,
    owner: { backend, catalog, breakers },
    openBackend,
    catalogOf,
    secret: process.env.CARETGATE_SECRET,
    hasGuests,
  });
}

export function runsOf(
  settings: Settings,
  { backend, checkpoints, prices }: Upstream,
  team: Team,
  more: Pick<RunsOptions, "sinks" | "nodeId" | "log">,
): Runs {
  return new Runs({
    ...more,
    accountOf: (principal) => team.accountOf(principal),
    prices,
    checkpoints,
    stallMs: settings.stallTimeout,
    maxOpenRuns: Math.min(settings.maxOpenRuns, backend.maxRuns ?? settings.maxOpenRuns),
  });
}

function breakersOf(settings: Settings): Breakers {
  return {
    dailyTokens: settings["breakers.dailyTokens"],
    dailyDollars: settings["breakers.dailyDollars"],
    monthlyDollars: settings["breakers.monthlyDollars"],
    repeatedCalls: settings["breakers.repeatedCalls"],
  };
}

async function simulatedAccount(): Promise<Account> {
  const { startSimulator } = await import("../simulator/index.ts");
  const { demoScript } = await import("../simulator/demo.ts");
  const simulator = await startSimulator({ script: demoScript, record: false });
  // The SDK reads both variables itself. With the real key gone, nothing in this process can send it.
  process.env.CURSOR_BACKEND_URL = simulator.url;
  delete process.env.CURSOR_API_KEY;
  return { apiKey: async () => "demo", close: () => simulator.close() };
}
