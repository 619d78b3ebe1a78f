import { mkdtemp } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import type { Backend, Run, RunEvent } from "../../src/core/backend.ts";
import { textPart } from "../../src/core/transcript.ts";
import { chooseVariant } from "../../src/core/variants.ts";
import { type Simulator, type SimulatorOptions, startSimulator } from "../../src/simulator/index.ts";

export const API_KEY = "dummy-cursor-key";

/** What `run.fail` takes to say that the access token is stale. */
export const STALE_TOKEN = [
  "unauthenticated",
  "Error",
  { error: 2, title: "Authentication error", detail: "Log out and back in.", retryable: false },
];

export const user = (text) => ({ role: "user", content: [textPart(text)] });
export const tool = (name) => ({ name, description: `Does ${name}.`, inputSchema: { type: "object" } });
export const result = (text, isError = false) => ({ content: [textPart(text)], isError });

/** Where routes really differ. For each thing that one cannot do, the contract asserts what it does instead. */
export const CAN_ALL = {
  /** Report usage and the size of the context. Otherwise it reports none, and the meter estimates. */
  reportUsage: true,
  /** Send the system prompt as a rule. Otherwise it leads the first message. */
  sendRules: true,
  /** Keep a conversation in its checkpoint, for any number of runs and across a restart. Otherwise those are lost. */
  fork: true,
  /** Tell the model why a built-in tool was refused. Otherwise the real tools are named after the system prompt. */
  wordRefusals: true,
  /** Let upstream save a file for the model. Otherwise that is a refused edit. */
  saveFiles: true,
  /** Know that upstream never began a run that it was sent. Otherwise each counts as accepted. */
  seeRejection: true,
  /** See the end of the turn on the stream. Otherwise a later failure that the agent reports counts. */
  seeTurnEnd: true,
  /** Take `unavailable`, as the first word on a stream, to mean that the run never began. */
  trustUnavailable: true,
  /** Replace a stale token, and run again. Otherwise that is the agent's business, and its failure is passed on. */
  renewToken: true,
  /** Name the team that pays, and replace Cursor's system prompt. Otherwise the command objects to those settings. */
  takeSettings: true,
  /** List models on a free plan. Otherwise the error says that a paid one is needed. */
  listForFree: false,
  /** What it shows of a web search. */
  showOfSearch: ["query", "sources"],
  /** The command that its error for a bad key recommends. */
  signInWith: "caretgate login",
};

export const ACP_CAN = {
  showOfSearch: ["query"],
  reportUsage: false,
  sendRules: false,
  fork: false,
  wordRefusals: false,
  saveFiles: false,
  seeRejection: false,
  seeTurnEnd: false,
  renewToken: false,
  takeSettings: false,
  listForFree: true,
  signInWith: "agent login",
};

export type Can = typeof CAN_ALL;
export type Rig = ReturnType<typeof useRig>;

/** One simulator and one backend for a whole test file, since the SDK fixes its backend's URL for the process. */
export function useRig(
  create: (options: { apiKey; dataDir; simulator }) => Promise<Backend>,
  options: SimulatorOptions = {},
) {
  const rig = {
    simulator: undefined as Simulator,
    backend: undefined as Backend,
    dataDir: "",
    models: [],

    /** Makes another backend, which the caller closes. */
    async create(overrides = {}) {
      const backend = await create({ apiKey: API_KEY, dataDir: rig.dataDir, simulator: rig.simulator, ...overrides });
      await backend.warmUp?.();
      return backend;
    },

    start({
      model = "default",
      thinking = undefined,
      effort = undefined,
      parameters = {},
      backend = rig.backend,
      ...request
    } = {}): Run {
      const listed = rig.models.find(({ id }) => id === model);
      const asked = { parameters, thinking, effort };
      const choice = { model: listed, parameters: chooseVariant(listed, asked), request: asked };
      return backend.start({ system: "", messages: [user("Hello")], tools: [], choice, ...request });
    },

    /** Plays a whole run. `seen` is the simulator's side of it. */
    async play(script, request = {}, answer = (call) => result(`Did ${call.name}.`)) {
      rig.simulator.script = script;
      return { ...(await finish(rig.start(request), answer)), seen: rig.simulator.runs.at(-1) };
    },
  };

  beforeAll(async () => {
    rig.simulator = await startSimulator({ apiKeys: [API_KEY], ...options });
    process.env.CURSOR_BACKEND_URL = rig.simulator.url;
    rig.dataDir = await mkdtemp(join(homedir(), "data-"));
    rig.backend = await rig.create();
    rig.models = await rig.backend.models();
  });
  afterEach(() => {
    const { runs } = rig.simulator;
    rig.simulator.reset();
    for (const run of runs) expect(run.error).toBeUndefined();
  });
  afterAll(async () => {
    await rig.backend.close();
    await rig.simulator.close();
  });
  return rig;
}

/** Reads a run to its end. */
export async function finish(run: Run, answer = undefined) {
  const events: RunEvent[] = [];
  for await (const event of run.events) {
    events.push(event);
    if (event.type === "call" && answer) run.answer(event.call.id, answer(event.call));
  }
  const all = (type) => events.filter((event) => event.type === type);
  const text = all("text").map((event) => event.text);
  return { events, all, text: text.join(""), ending: events.at(-1) };
}

/** Reads a run until it has made some calls. */
export async function nextCalls(run: Run, count = 1) {
  const calls = [];
  const events = run.events[Symbol.asyncIterator]();
  while (calls.length < count) {
    const { done, value } = await events.next();
    if (done) throw new Error("The run ended without its calls.");
    if (value.type === "call") calls.push(value.call);
  }
  return calls;
}

/** Goes on from the last of a conversation's checkpoints. */
export function resumeFrom(...checkpoints) {
  const blobs = new Map(checkpoints.flatMap((checkpoint) => [...checkpoint.blobs]));
  return { state: checkpoints.at(-1).state, blob: async (id) => blobs.get(id) };
}

/** A tool whose listing is too long for Cursor to show the model at once. */
export const WORDY = { ...tool("wordy"), description: `${"Does much. ".repeat(1200)}NEEDLE` };
