// `caretgate/testing`: agents on a scripted model, with no account and no network.
import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { isAgentFolder, isFolder } from "../agents/definitions/registry.ts";
import { hostAlone } from "../app/hosting.ts";
import { loadSettings } from "../app/settings/load.ts";
import { failure } from "../core/failure.ts";
import { OWNER } from "../core/ids.ts";
import type { Caretgate } from "../index.ts";
import { type Script, type Simulator, startSimulator } from "../simulator/index.ts";
import { type ModelTurn, turnOf } from "./scripted-model.ts";

export type { ModelTurn };

export interface TestHostOptions {
  /** A folder of agents, or one agent's folder. */
  readonly agents: string;
  /** A server policy's file. */
  readonly policy?: string;
  /** Plays the model in each turn, and gives its answer. What it throws fails the turn, and `close` throws it again. */
  model(turn: ModelTurn): string | Promise<string>;
}

/** Cursor's SDK reads its address once, so all hosts of a process share a simulator, which knows them by their keys. */
let simulator: Promise<Simulator> | undefined;
const scripts = new Map<string, Script>();

/** As `createCaretgate`, on a data folder that `close` deletes. It reads no settings, and fires no schedules. */
export async function createTestHost({ agents, policy, model }: TestHostOptions): Promise<Caretgate> {
  const folder = resolve(agents);
  if (!isFolder(folder)) throw failure(`${folder} is not a folder.`);
  simulator ??= startSimulator({ script: (run) => scripts.get(run.apiKey)?.(run), record: false });
  process.env.CURSOR_BACKEND_URL = (await simulator).unref().url;

  const cursorKey = randomUUID();
  const thrown: unknown[] = [];
  scripts.set(cursorKey, async (run) => {
    try {
      await run.text(String((await model(turnOf(run))) ?? ""));
    } catch (caught) {
      // A turn that has ended cuts its script short.
      run.signal.throwIfAborted();
      thrown.push(caught);
      run.fail("invalid_argument", `The test's model threw: ${caught}`);
    }
  });

  const dataDir = await mkdtemp(join(tmpdir(), "caretgate-test-"));
  const discard = async (): Promise<void> => {
    scripts.delete(cursorKey);
    await rm(dataDir, { recursive: true, force: true, maxRetries: 3 });
  };
  try {
    // Whichever model an agent names is played by the script, at no cost to its budgets.
    const settings = {
      ...loadSettings({ dataDir, policy, logLevel: "warn", "models.fallback": "auto" }, {}),
      "models.prices": { auto: { input: 0, output: 0 } },
    };
    const { host, close } = await hostAlone(settings, isAgentFolder(folder) ? dirname(folder) : folder, { cursorKey });
    let closing: Promise<void> | undefined;
    return {
      sessions: host.sessionsOf(OWNER),
      sessionsOf: (caller) => host.sessionsOf(caller),
      async close() {
        closing ??= close().finally(discard);
        await closing;
        if (thrown.length > 0) throw thrown.splice(0)[0];
      },
    };
  } catch (caught) {
    await discard();
    throw caught;
  }
}
