// The built command, against a model that works out each answer from what it was shown.
import { chmodSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inflateSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { BACKENDS } from "../support/backends.ts";
import { caretgate, scratchDir } from "../support/command.ts";
import { until } from "../support/gateway.ts";

const KEY = "cursor-key-1234";
const PROBES = "Text,System prompt,Tool call,Parallel calls,Checkpoint,Fork,Rebuild,Image,Usage".split(",");
const PALETTE = {
  Red: [255, 0, 0],
  Orange: [255, 165, 0],
  Yellow: [255, 255, 0],
  Green: [0, 128, 0],
  Blue: [0, 0, 255],
  Violet: [128, 0, 128],
  Black: [0, 0, 0],
  White: [255, 255, 255],
};

function coloursIn(png) {
  const [width, height] = [png.readUInt32BE(16), png.readUInt32BE(20)];
  const start = png.indexOf("IDAT") + 4;
  const pixels = inflateSync(png.subarray(start, start + png.readUInt32BE(start - 8)));
  const middle = pixels.subarray((height / 2) * (3 * width + 1) + 1);
  const seen = Array.from({ length: width }, (_, x) => {
    const distance = (name) => Math.hypot(...PALETTE[name].map((value, channel) => value - middle[3 * x + channel]));
    return Object.keys(PALETTE).sort((a, b) => distance(a) - distance(b))[0];
  });
  return seen.filter((name, x) => name !== "White" && name !== seen[x - 1]);
}

const all = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1]);
const ornate = (phrase) => `**${phrase.toUpperCase().replaceAll(" ", "-")}**`;

function model(faults = []) {
  const has = (fault) => faults.includes(fault);
  let everything = "";
  async function answer(run) {
    const { text, images } = run.prompt;
    if (has("echoes")) return text;
    if (text.includes("reverse order")) return text.split(": ").at(-1).split(" ").reverse().join(",\n");
    if (text.includes("Greet me")) {
      const instructions = has("ignores the system prompt") ? "" : [...run.rules, run.shown].join("\n");
      return `Hello! ${all(instructions, /sign-off, which is "(.+?)"/g).map(ornate)}`;
    }
    if (text.includes("Call the")) {
      const calls = all(text, /the box "(\w+)"/g).map((box) => ({ name: "read_label", args: { box } }));
      while (has("never stops calling")) await run.call(calls);
      const results = [];
      const steps = has("makes calls one at a time") ? calls.map((call) => [call]) : [calls];
      for (const step of steps) results.push(...(await run.call(step)));
      return results.map((result) => ornate(result.text)).join(" and ");
    }
    if (text.includes("each square")) {
      return has("drops images") ? "I see no image." : coloursIn(images[0].data).join(", ");
    }
    if (text.includes("Reply with OK")) return "OK";
    everything += run.shown;
    const memory = has("loses history") ? run.prompt.text.split("\n\n").at(-1) : run.shown;
    const vehicles = text.includes("every vehicle") ? /is named "(.+?)"/g : /boat is named "(.+?)"/g;
    const results = run.history.filter(({ role }) => role === "tool").map((entry) => entry.text);
    const labels = has("loses history") ? [] : [...results, ...all(memory, /:result.*\n(.+)/g)];
    return `I recall: ${[...all(has("mixes branches") ? everything : memory, vehicles), ...labels].map(ornate)}.`;
  }
  return async (run) => {
    if (has("reports no usage")) Object.assign(run, { reportsStepUsage: false, usage: { input: 0, output: 0 } });
    await run.text(`Certainly! ${await answer(run)}`);
  };
}

/** `direct` starts quickest. The PATH is empty unless a test fills it, so that no real client is found. */
async function start(args, { script = model(), backend = "direct", env = {}, accountFault = undefined } = {}) {
  const simulator = await startSimulator({ script, apiKeys: [KEY] });
  simulator.accountFault = accountFault;
  onTestFinished(() => simulator.close());
  const [HOME, TMPDIR] = [scratchDir(), scratchDir()];
  const base = { HOME, TMPDIR, PATH: HOME, CURSOR_API_KEY: KEY, CURSOR_BACKEND_URL: simulator.url };
  const child = caretgate(["doctor", ...args], { ...base, ...BACKENDS[backend](simulator), ...env });
  return { child, simulator, HOME, TMPDIR };
}

async function doctor(args, options?) {
  const { child, ...rest } = await start(args, options);
  const { stdout, stderr, exitCode } = await child;
  const rows = stdout.split("\n").map((line) => line.split(/ {2,}/));
  const having = (wanted) => rows.filter(([, result]) => result === wanted).map(([check]) => check);
  expect(exitCode, stdout + stderr).toBe(having("FAILED").length > 0 ? 1 : 0);
  for (const secret of [KEY, rest.HOME, "127.", "@", "Certainly"]) expect(stdout).not.toContain(secret);
  return { ...rest, stdout, stderr, having, failures: having("FAILED") };
}

function folderWith(files, mode = 0o600) {
  const dir = scratchDir();
  for (const [name, content] of Object.entries<string>(files)) {
    mkdirSync(join(dir, name, ".."), { recursive: true });
    writeFileSync(join(dir, name), content);
    chmodSync(join(dir, name), mode);
  }
  return dir;
}

test("without --live it starts no run and leaves nothing behind, and a missing client is a note", async () => {
  const { failures, having, simulator, HOME, TMPDIR } = await doctor([]);
  expect(failures).toEqual([]);
  expect(having("ok")).toEqual(expect.arrayContaining(["Node", "Configuration", "Credential", "Backend"]));
  expect(having("note")).toEqual(expect.arrayContaining(["Data folder", "Codex", "Claude Code", "opencode"]));
  expect([simulator.runs, existsSync(join(HOME, ".caretgate")), readdirSync(TMPDIR)]).toEqual([[], false, []]);
});

test.for(["sdk", "direct"])("on %s, a free plan is told that it needs a paid one", async (backend) => {
  const { failures, stderr } = await doctor([], { backend, accountFault: "freePlan" });
  expect(failures).toEqual(["Backend"]);
  expect(stderr).toContain("A paid Cursor plan is needed");
});

test("a bad configuration fails with its remedy, and the clients are still checked, without the key", async () => {
  const clients = { codex: `#!/bin/sh\necho "codex-cli 0.9.\${#CURSOR_API_KEY}"`, claude: "#!/bin/sh\nexit 3" };
  const config = join(folderWith({ "config.yaml": "prot: 1" }), "config.yaml");
  const { failures, stdout, stderr } = await doctor(["--config", config], {
    env: { PATH: folderWith(clients, 0o700) },
  });
  expect(failures).toEqual(["Configuration", "Claude Code"]);
  expect(stdout).toMatch(/Codex +ok +0\.9\.0/);
  expect(stderr).toMatch(/Did you mean port\?.*npm install -g @anthropic-ai\/claude-code/s);
});

test("each broken file fails its own row, and the backend is still checked", async () => {
  const dir = folderWith(
    {
      "api-key": "two words",
      "caretgate.db": "This is no database. ".repeat(50),
      "config.yaml": "agents: agents\npolicy: policy.yaml",
      "policy.yaml": "rulez: []",
      "agents/good/instructions.md": "Help.",
      "agents/bad/instructions.md": "Help.",
      "agents/bad/policy.yaml": "default: perhaps",
    },
    0o644,
  );
  const { failures, having, stdout, stderr } = await doctor(["--data-dir", dir]);
  expect(failures).toEqual(["Data folder", "Gateway key", "Database", "Policy", "Agents"]);
  expect(having("ok")).toContain("Backend");
  expect(stdout).toContain("1 of 2 load");
  expect(stdout).not.toContain(dir);
  expect(stderr).toContain(`chmod 600 ${dir}/api-key ${dir}/caretgate.db`);
});

test("a data folder in use passes, with the credential that login stored", async () => {
  const simulator = await startSimulator({ apiKeys: [KEY] });
  onTestFinished(() => simulator.close());
  const login = { version: 1, apiKey: KEY, backendUrl: simulator.url, createdAtMs: 1, email: "user@example.com" };
  const dir = folderWith({ "cursor-login.json": JSON.stringify(login), "api-key": "cg-key", "caretgate.db": "" });
  const env = { CURSOR_API_KEY: undefined, CURSOR_BACKEND_URL: simulator.url };
  const { having } = await doctor(["--data-dir", dir], { env });
  expect(having("ok").slice(3)).toEqual(["Data folder", "Gateway key", "Database", "Credential", "Backend"]);
});

test.for([
  ["no key", { CURSOR_API_KEY: undefined }, "Credential", "caretgate login"],
  ["a refused key", { CURSOR_API_KEY: "stale" }, "Credential", "Set CURSOR_API_KEY to a valid key"],
  ["the demo", { CARETGATE_DEMO: "true" }, "Live probes", "without --demo"],
])("--live with %s fails and spends nothing", async ([, env, row, remedy]) => {
  const { failures, stderr, simulator } = await doctor(["--live"], { env });
  expect([failures, simulator.runs]).toEqual([[row], []]);
  expect(stderr).toContain(remedy);
});

test("a service that is down fails the backend, not the credential", async () => {
  const gone = await startSimulator();
  await gone.close();
  const { failures, stderr } = await doctor([], { env: { CURSOR_BACKEND_URL: gone.url } });
  expect(failures).toEqual(["Backend"]);
  expect(stderr).toContain("--http1");
});

test.for(Object.keys(BACKENDS))("a good model passes on %s, but for what the route cannot do", async (backend) => {
  const { having, stderr, simulator } = await doctor(["--live", "--model", "sim-plain"], { backend });
  const lacking = backend === "acp" ? ["Fork", "Usage"] : [];
  const probes = (result) => having(result).filter((check) => PROBES.includes(check));
  expect(probes("ok"), stderr).toEqual(PROBES.filter((probe) => !lacking.includes(probe)));
  expect(probes("note")).toEqual(lacking);
  expect(stderr).toMatch(/^--live will spend a few requests/);
  expect(simulator.runs.map((run) => run.model.id)).toEqual(Array(backend === "acp" ? 8 : 9).fill("sim-plain"));
});

test.for([
  ["ignores the system prompt, makes calls one at a time, mixes branches", ["System prompt", "Parallel calls", "Fork"]],
  ["loses history, reports no usage", ["Checkpoint", "Rebuild", "Usage"]],
  ["never stops calling, drops images", ["Tool call", "Parallel calls", "Image"]],
  ["echoes", ["Text", "System prompt", "Tool call", "Parallel calls", "Checkpoint", "Rebuild", "Image"]],
])("a model that %s fails just the rows for that", async ([faults, rows]) => {
  expect((await doctor(["--live"], { script: model(faults.split(", ")) })).failures).toEqual(rows);
});

test("a model that stalls fails the first probe, and no more is spent", async () => {
  const options = { script: (run) => run.stall(), env: { CARETGATE_STALL_TIMEOUT: "500ms" } };
  const { failures, having, stdout } = await doctor(["--live"], options);
  expect([failures, having("skipped")]).toEqual([["Text"], PROBES.slice(1)]);
  expect(stdout).toContain("(timeout)");
});

test("what Cursor says in an error stays out of the table", async () => {
  const words = "user@example.com has reached the usage limit";
  const { stdout, stderr } = await doctor(["--live"], { script: (run) => run.fail("resource_exhausted", words) });
  expect(stdout).toMatch(/Text +FAILED +the request failed \(quota\)\n/);
  expect(stderr).toContain(words);
});

test("Ctrl-C cancels the run, starts no other and removes the scratch folder", async () => {
  const script = (run) => (run.prompt.text.includes("Greet") ? run.stall() : model()(run));
  const { child, simulator, TMPDIR } = await start(["--live"], { script });
  await until(() => expect(simulator.runs).toHaveLength(2));
  child.kill("SIGINT");
  expect([(await child).exitCode, readdirSync(TMPDIR)]).toEqual([130, []]);
  await until(() => expect(simulator.runs.map(({ state }) => state)).toEqual(["finished", "cancelled"]));
});
