import { mkdtempSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { pino } from "pino";
import { afterAll, afterEach, beforeEach, expect, vi } from "vitest";
import { Catalog } from "../../src/accounts/catalog.ts";
import { Prices } from "../../src/accounts/prices.ts";
import { Team } from "../../src/accounts/team.ts";
import { DIALECTS } from "../../src/app/dialects.ts";
import { createSdkBackend } from "../../src/backends/sdk/index.ts";
import { Gateway } from "../../src/gateway/gateway.ts";
import { Runs } from "../../src/runs/runs.ts";
import { Traffic } from "../../src/server/http/traffic.ts";
import { Metrics } from "../../src/server/metrics.ts";
import { createServer } from "../../src/server/server.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { Store } from "../../src/store/store.ts";

export const KEY = "test-gateway-key";

const sdkBackend = (_simulator) =>
  createSdkBackend({ apiKey: "dummy", dataDir: mkdtempSync(join(homedir(), "data-")), http1: false });

/**
 * Runs the simulator and a backend (the real SDK, by default) for a test file, and gives each test a new gateway in front of them.
 * After each test, every run must close when the gateway does, and no script may have thrown.
 */
export async function useGateway(createBackend = sdkBackend) {
  const sim = await startSimulator();
  process.env.CURSOR_BACKEND_URL = sim.url;
  const backend = await createBackend(sim);
  const troubles = [];
  let stop = async () => {};

  const gate = {
    sim,
    troubles,
    /** What the run layer has logged. */
    logged: [],
    url: "",
    dataDir: "",
    openai: undefined as OpenAI,
    anthropic: undefined as Anthropic,
    store: undefined as Store,

    /** Gives the next gateway an empty data folder. */
    loseData() {
      gate.dataDir = mkdtempSync(join(homedir(), "data-"));
    },

    /** Replaces the gateway with a new one, as a restart would. */
    async restart({
      models = {},
      timing = {},
      storage = {},
      breakers = { dailyTokens: 0, repeatedCalls: 100 },
      maxOpenRuns = 64,
      server: serverOptions = {},
      ...options
    } = {}) {
      await stop();
      const file = join(gate.dataDir, "caretgate.db");
      const store = await Store.open({ file, keepContent: true, retentionMs: 86_400_000, maxBytes: 1e9, ...storage });
      const catalog = new Catalog(
        backend,
        { aliases: {}, contextWindows: {}, ...models },
        await store.reportedWindows(),
      );
      const team = new Team({ users: store.users, keys: store.keys, owner: { backend, catalog, breakers } });
      const metrics = new Metrics();
      const { stallMs = 20_000, parkMs = 60_000 } = timing;
      const runs = new Runs({
        accountOf: (principal) => team.accountOf(principal),
        prices: new Prices(models.prices),
        billTiming: { delaysMs: [20, 40, 80], gapMs: 0 },
        log: { info: (line) => gate.logged.push(line), warn: (line) => gate.logged.push(line) },
        checkpoints: store.checkpoints(backend.name),
        sinks: { ledger: store.ledger, observer: metrics, onTrouble: (error) => troubles.push(error) },
        maxOpenRuns,
        stallMs,
      });
      const gateway = new Gateway({ runs, parkMs, allowPrivateImages: false, webSearch: true, ...options });
      const server = await createServer({
        dialects: DIALECTS,
        gateway,
        runs,
        team,
        store,
        metrics,
        traffic: new Traffic(),
        apiKey: KEY,
        corsOrigins: [],
        about: { version: "0.0.0", backend: backend.name, demo: false },
        log: pino({ level: "error" }),
        ...serverOptions,
      });
      gate.url = await server.listen({ host: "127.0.0.1", port: 0 });
      gate.openai = new OpenAI({ baseURL: `${gate.url}/v1`, apiKey: KEY, maxRetries: 0 });
      gate.anthropic = new Anthropic({ baseURL: gate.url, apiKey: KEY, maxRetries: 0 });
      gate.store = store;
      stop = async () => {
        stop = async () => {};
        runs.close();
        server.server.closeAllConnections();
        await server.close();
        await store.close();
      };
    },

    /** A raw request. A body that is not a string is sent as JSON. */
    post(path, body, { headers = {}, signal = undefined } = {}) {
      return fetch(gate.url + path, {
        method: "POST",
        headers: { authorization: `Bearer ${KEY}`, "content-type": "application/json", ...headers },
        body: typeof body === "string" ? body : JSON.stringify(body),
        signal,
      });
    },
  };

  beforeEach(async () => {
    sim.reset();
    gate.loseData();
    gate.logged = [];
    sim.script = async (run) => void run.text("Hello.");
    await gate.restart();
  });
  afterEach(async () => {
    await stop();
    await until(() => expect(sim.openRuns).toBe(0));
    for (const run of sim.runs) if (run.error) throw run.error;
    expect(troubles.splice(0)).toEqual([]);
  });
  afterAll(async () => {
    await backend.close();
    await sim.close();
  });
  return gate;
}

export function until(check) {
  return vi.waitFor(check, { timeout: 10_000, interval: 5 });
}

/** The events of a response that is a stream of server-sent events. */
export async function eventsOf(response) {
  const frames = (await response.text()).split("\n\n").filter(Boolean);
  return frames.map((frame) => {
    const data = /^data: (.*)$/m.exec(frame)[1];
    return data === "[DONE]" ? data : JSON.parse(data);
  });
}

export function occurrences(text, part) {
  return text.split(part).length - 1;
}

export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
export const PNG_URL = `data:image/png;base64,${PNG.toString("base64")}`;
