import type { Backend } from "../core/backend.ts";
import { Catalog } from "../gateway/catalog.ts";
import type { Store } from "../store/store.ts";
import { failure } from "./failure.ts";
import { divertSdkChatter } from "./sdk-chatter.ts";
import type { Settings } from "./settings/table.ts";
import { openStore } from "./storage.ts";

/** Cursor, or the simulator in its place, and the database that remembers what it said. */
export interface Upstream {
  readonly backend: Backend;
  readonly catalog: Catalog;
  readonly store: Store;
  close(): Promise<void>;
}

interface Account {
  readonly apiKey: string;
  close?(): Promise<void>;
}

/** Each is imported only when it is chosen. */
const BACKENDS: Record<Settings["backend"], (settings: Settings, apiKey: string) => Promise<Backend>> = {
  async sdk({ dataDir, http1, logLevel }, apiKey) {
    divertSdkChatter(logLevel === "debug");
    const { createSdkBackend } = await import("../backends/sdk/index.ts");
    return createSdkBackend({ apiKey, dataDir, http1 });
  },
};

export async function openUpstream(settings: Settings): Promise<Upstream> {
  const account = settings.demo ? await simulatedAccount() : await cursorAccount(settings.dataDir);
  const store = await openStore(settings);
  const backend = await BACKENDS[settings.backend](settings, account.apiKey);
  const names = {
    aliases: settings["models.aliases"],
    fallback: settings["models.fallback"],
    contextWindows: settings["models.contextWindows"],
  };
  return {
    backend,
    catalog: new Catalog(backend, names, await store.reportedWindows()),
    store,
    async close() {
      await backend.close();
      await account.close?.();
      await store.close();
    },
  };
}

async function cursorAccount(dataDir: string): Promise<Account> {
  const { storedApiKey } = await import("../backends/sdk/login.ts");
  const apiKey = process.env.CURSOR_API_KEY?.trim() || (await storedApiKey(dataDir));
  if (apiKey) return { apiKey };
  throw failure(
    "No Cursor credential. Run `caretgate login`, or set CURSOR_API_KEY to a key from https://cursor.com/dashboard. " +
      "To try Caretgate without an account, add --demo.",
  );
}

async function simulatedAccount(): Promise<Account> {
  const { startSimulator } = await import("../simulator/index.ts");
  const { demoScript } = await import("../simulator/demo.ts");
  const simulator = await startSimulator({ script: demoScript, record: false });
  // The SDK reads both variables itself. With the real key gone, nothing in this process can send it.
  process.env.CURSOR_BACKEND_URL = simulator.url;
  delete process.env.CURSOR_API_KEY;
  return { apiKey: "demo", close: () => simulator.close() };
}
