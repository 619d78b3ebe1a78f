// `npm run test:live`, with the simulator in Cursor's place.
import { readdirSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { BACKENDS } from "../support/backends.ts";
import { isolated, ROOT, scratchDir } from "../support/command.ts";
import { obedientModel } from "../support/obedient-model.ts";

const KEY = "cursor-key-1234";
const OPT_IN = { CARETGATE_TEST_LIVE: "1" };
const { scripts } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

async function testLive(env, { backend = "direct", script = obedientModel() } = {}) {
  const simulator = await startSimulator({ script, apiKeys: [KEY] });
  onTestFinished(() => simulator.close());
  const PATH = [dirname(process.execPath), join(ROOT, "node_modules/.bin"), process.env.PATH].join(delimiter);
  const TMPDIR = scratchDir();
  const account = { CURSOR_API_KEY: KEY, CURSOR_BACKEND_URL: simulator.url, ...BACKENDS[backend](simulator) };
  const options = { ...isolated({ ...account, PATH, TMPDIR, NO_COLOR: "1", ...env }), cwd: ROOT, all: true };
  const { exitCode, all } = await execa("sh", ["-c", scripts["test:live"]], options);
  return { exitCode, output: all, simulator, TMPDIR };
}

test.for([
  ["without the opt-in", {}, "CARETGATE_TEST_LIVE=1 npm run test:live"],
  ["with an opt-in that says no", { CARETGATE_TEST_LIVE: "0" }, "CARETGATE_TEST_LIVE=1 npm run test:live"],
  ["in CI", { ...OPT_IN, CI: "true" }, "never runs where CI is set"],
  ["without a credential", { ...OPT_IN, CURSOR_API_KEY: undefined }, "caretgate login"],
])("%s it fails, and sends nothing", async ([, env, message]) => {
  const { exitCode, output, simulator } = await testLive(env);
  expect([exitCode, simulator.requests]).toEqual([1, []]);
  expect(output).toContain(message);
});

test.for(Object.keys(BACKENDS))("it passes on %s, on the model that is named", async (backend) => {
  const { exitCode, output, simulator, TMPDIR } = await testLive(
    { ...OPT_IN, CARETGATE_TEST_MODEL: "sim-plain" },
    { backend },
  );
  expect(exitCode, output).toBe(0);
  expect(output).toMatch(/Tests +13 passed \(13\)/);
  expect(new Set(simulator.runs.map(({ model }) => model.id))).toEqual(new Set(["sim-plain"]));
  expect(simulator.runs.length).toBeLessThanOrEqual(16);
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith("caretgate"))).toEqual([]);
});

test("it fails where the service breaks the contract", async () => {
  const script = obedientModel(["ignores the system prompt", "reports no usage"]);
  const { exitCode, output } = await testLive(OPT_IN, { script });
  expect(exitCode).toBe(1);
  expect(output).toMatch(/Tests +2 failed \| 11 passed/);
  expect(output).toMatch(/× .*streams text.*× .*obeys the system prompt/s);
});
