// The message for a bug points to the log, so wherever it can reach a person the details must be there, or be shown.
import { join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { Catalog } from "../../src/accounts/catalog.ts";
import { FolderReader } from "../../src/agents/definitions/folder-reader.ts";
import { loadSettings } from "../../src/app/settings/load.ts";
import { startGateway } from "../../src/app/wiring.ts";
import { packError, unpackError } from "../../src/backends/sdk/workspace/messages.ts";
import { Worker } from "../../src/backends/sdk/workspace/worker.ts";
import { upstreamFailure } from "../../src/cli/doctor/finding.ts";
import { main } from "../../src/cli/main.ts";
import { CaretgateError } from "../../src/core/error.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { sessionsClient } from "../support/agents.ts";
import { scratchDir } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";

const bug = () => new TypeError("the bug", { cause: new Error("its cause") });
const DETAILS = /TypeError: the bug.*bugs\.test\.ts.*its cause/s;
const POINTER = "Its log has the details";

function replace(target, method, implementation) {
  const spy = vi.spyOn(target, method).mockImplementation(implementation);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

/** Serves one agent, and gathers the log. */
async function serve(files = {}, flags = {}) {
  const sim = await startSimulator();
  Object.assign(process.env, { CURSOR_BACKEND_URL: sim.url, CURSOR_API_KEY: "cursor-key", CARETGATE_API_KEY: "key" });
  const agents = join(tree({ "instructions.md": "Be brief.", ...files }, join(tree({}), "bot")), "..");
  const lines = [];
  const settings = loadSettings({ port: "0", backend: "direct", agents, dataDir: scratchDir(), ...flags });
  const gateway = await startGateway(settings, { write: (line) => lines.push(line) });
  onTestFinished(() => gateway.close().then(() => sim.close()));
  return { sim, api: sessionsClient({ url: gateway.url, apiKey: "key" }), log: () => lines.join("") };
}

test("a bug behind the console's status is logged", async () => {
  const { api, log } = await serve();
  replace(Catalog.prototype, "list", () => Promise.reject(bug()));
  expect((await api.get("/console/api/status")).account.problem).toContain(POINTER);
  expect(log()).toMatch(DETAILS);
});

test("a bug behind the list of agents is logged", async () => {
  const { api, log } = await serve();
  replace(FolderReader.prototype, "isCurrent", () => {
    throw bug();
  });
  expect(JSON.stringify(await api.get("/v1/agents"))).toContain(POINTER);
  expect(log()).toMatch(DETAILS);
});

test("a bug in prewarming is logged, though it happened in the worker", async () => {
  replace(Worker.prototype, "prewarm", () => Promise.reject(unpackError(packError(CaretgateError.from(bug())))));
  const { log } = await serve(
    { "agent.ts": `export default { workspaceDir: "${scratchDir()}" };` },
    { backend: "sdk" },
  );
  expect(log()).toContain(POINTER);
  expect(log()).toMatch(DETAILS);
});

test("a bug in a subagent's run is logged, though the model is told of it and goes on", async () => {
  const { sim, api, log } = await serve({ "subagents/helper/instructions.md": "Help." });
  sim.script = async (run) => {
    replace(Catalog.prototype, "choose", () => Promise.reject(CaretgateError.from(bug())));
    run.text((await run.call([{ name: "helper", args: { task: "Go" } }]))[0].text);
  };
  expect((await api.settled(await api.start("bot"))).text).toContain(POINTER);
  expect(log()).toMatch(DETAILS);
});

test("a bug in a fetch of the catalog is logged, though nobody waits for it", async () => {
  let logged = "";
  const log = pino({}, { write: (line) => (logged += line) });
  const backend = { models: () => Promise.reject(bug()) };
  new Catalog(backend, { aliases: {}, contextWindows: {} }, new Map(), log).list().catch(() => {});
  await until(() => expect(logged).toMatch(DETAILS));
});

test.for([
  ["text", "the bug", "the bug"],
  ["an object", { reason: "the bug" }, "the bug"],
  ["nothing", undefined, "undefined"],
])("a bug that throws %s has details, also from the worker", ([, thrown, details]) => {
  expect(unpackError(packError(CaretgateError.from(thrown))).cause).toContain(details);
});

test("the doctor, which has no log, shows the details", () => {
  const { remedy } = upstreamFailure("the request failed", bug());
  expect(remedy).toMatch(DETAILS);
  expect(remedy).not.toContain(POINTER);
});

test("a command without a log shows the details", async () => {
  process.env.CURSOR_API_KEY = "cursor-key";
  replace(Catalog.prototype, "list", () => Promise.reject(CaretgateError.from(bug())));
  const written = replace(process.stderr, "write", () => true);
  const exit = replace(process, "exit", () => {
    throw new Error("exited");
  });
  const { argv } = process;
  process.argv = ["node", "caretgate", "models", "--backend", "direct"];
  onTestFinished(() => {
    process.argv = argv;
  });
  await expect(main()).rejects.toThrow("exited");
  expect(exit).toHaveBeenCalledWith(1);
  expect(written.mock.calls.join()).toMatch(DETAILS);
});
