// The built command, against a model that works out each answer from what it was shown.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { BACKENDS } from "../support/backends.ts";
import { caretgate, scratchDir } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { obedientModel as model } from "../support/obedient-model.ts";

const KEY = "cursor-key-1234";
const PROBES = [
  ...["Text", "System prompt", "Thinking", "Image", "Tool call", "Parallel calls", "Many tools", "Web search"],
  ...["Checkpoint", "Fork", "Rebuild", "Cache reads", "Hosted shell", "Long history", "Parked call", "Usage"],
];
const LIVE = ["--live", "--park", "1ms"];
const LONG = [...LIVE, "--long-history", "--model", "claude-opus-4-6[1m]"];
const isParked = (run) => run.prompt.text.includes("may be slow");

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

/** A PATH with what a hosted shell needs, and no client. */
function shellPath() {
  const dir = scratchDir();
  for (const name of ["bash", "cat"])
    symlinkSync(execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim(), join(dir, name));
  return dir;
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

test.for([
  [["--live", "--park", "soon"], "--park must be a time with its unit"],
  [["--long-history"], "needs --live"],
])("%j is refused", async ([args, message]) => {
  const { child, simulator } = await start(args);
  expect(await child).toMatchObject({ exitCode: 1, stdout: "", stderr: expect.stringContaining(message) });
  expect(simulator.requests).toEqual([]);
});

test.for([
  ["sdk", [], [], 18],
  ["direct", [], ["Hosted shell"], 17],
  ["acp", ["Fork", "Cache reads", "Usage"], ["Hosted shell"], 14],
])("a good model passes on %s, but for what the route cannot do", async ([backend, notes, skips, turns]) => {
  // None of the user's own limits applies.
  const limits = {
    CARETGATE_BREAKERS_DAILY_TOKENS: "1",
    CARETGATE_MAX_OPEN_RUNS: "1",
    CARETGATE_STORAGE_KEEP_CONTENT: "false",
  };
  const env = { ...limits, ...(backend === "sdk" && { PATH: shellPath() }) };
  const { having, stdout, stderr, simulator, TMPDIR } = await doctor(LONG, { backend, env });
  const probes = (result) => having(result).filter((check) => PROBES.includes(check));
  expect(probes("ok"), stdout + stderr).toEqual(PROBES.filter((probe) => ![...notes, ...skips].includes(probe)));
  expect([probes("note"), probes("skipped")]).toEqual([notes, skips]);
  expect(stderr).toMatch(/^--live will spend a few requests.*\n--long-history adds .* 450,000 input tokens/);
  expect(simulator.runs.map((run) => run.model.id)).toEqual(Array(turns).fill("claude-opus-4-6"));
  expect(simulator.runs.flatMap((run) => /^\[This is (part \d of \d)/.exec(run.prompt.text)?.[1] ?? [])).toEqual([
    "part 1 of 2",
    "part 2 of 2",
  ]);
  expect(Math.max(...simulator.runs.map(({ tools }) => JSON.stringify(tools).length))).toBeGreaterThan(30_000);
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test("by default no long history is sent, and a model that cannot be asked to think is a note", async () => {
  const { failures, having, stdout, stderr, simulator } = await doctor(LIVE);
  expect([failures, having("skipped")]).toEqual([[], ["Hosted shell", "Long history"]]);
  expect(stdout).toMatch(/Thinking +note +.*try another --model/);
  expect(stdout).toMatch(/Hosted shell +skipped +direct cannot gate/);
  expect(stderr).not.toContain("450,000");
  expect(Math.max(...simulator.runs.map(({ shown }) => shown.length))).toBeLessThan(40_000);
});

test("thinking is asked for, of a model that has it off by default", async () => {
  expect((await doctor([...LIVE, "--model", "claude-sonnet-4"])).having("ok")).toContain("Thinking");
});

test.for([
  ["ignores the system prompt, makes calls one at a time, mixes branches", ["System prompt", "Parallel calls", "Fork"]],
  ["loses history, reports no usage", ["Checkpoint", "Rebuild", "Long history", "Usage"], /models.contextWindows/],
  [
    "never stops calling, drops images, never searches",
    ["Image", "Tool call", "Parallel calls", "Web search", "Parked call"],
  ],
  [
    "never thinks, cannot read a long listing, caches no history",
    ["Thinking", "Many tools", "Cache reads"],
    /lists its parameters.*Switch off MCP servers.*name one with --model/s,
  ],
  ["echoes", PROBES.filter((probe) => !["Fork", "Cache reads", "Hosted shell", "Usage"].includes(probe))],
])("a model that %s fails just the rows for that", async ([faults, rows, remedy = /The model said/]) => {
  const { failures, stderr } = await doctor(LONG, { script: model(faults.split(", ")) });
  expect(failures).toEqual(rows);
  expect(stderr).toMatch(remedy);
});

test.for([
  ["Checkpoint", "My bicycle"],
  ["Fork", "every vehicle"],
])("%s fails if its checkpoint is refused, though the rebuild gives the right answer", async ([row, words]) => {
  const good = model();
  // A rebuild on `direct` begins with a placeholder system message.
  const isResumed = (run) => run.history[0].role !== "system";
  const script = (run) =>
    run.prompt.text.includes(words) && isResumed(run) ? run.fail("not_found", "Error") : good(run);
  const { failures, stdout, stderr } = await doctor(LIVE, { script });
  expect(failures).toEqual([row]);
  expect(stdout).toContain("Cursor refused the checkpoint");
  expect(stderr).toContain("sends the whole history again");
});

test("a long history is not sent to a model whose window is too small", async () => {
  const { failures, stderr, simulator } = await doctor([...LIVE, "--long-history", "--model", "opus"]);
  expect(failures).toEqual(["Long history"]);
  expect(stderr).toContain('--model "claude-opus-4-6[1m]"');
  expect(Math.max(...simulator.runs.map(({ shown }) => shown.length))).toBeLessThan(40_000);
});

test("the other probes run while the call is parked, and its wait ends if its run is dropped", async () => {
  const good = model();
  const [called, last] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const script = async (run) => {
    if (isParked(run)) {
      run.call([{ name: "read_label" }]);
      called.resolve();
      await last.promise;
      run.reset();
    }
    if (run.prompt.text.includes("Greet")) await called.promise;
    if (run.prompt.text.includes("OK again")) last.resolve();
    await good(run);
  };
  const { failures, stdout, stderr } = await doctor(["--live", "--park", "1d"], { script });
  expect(failures).toEqual(["Parked call"]);
  expect(stdout).toMatch(/after its call \(unavailable\)/);
  expect(stderr).toContain("try --http1, or another network");
});

test("a spent quota gives the parked call up", async () => {
  const good = model();
  const script = (run) =>
    run.prompt.text.includes("boat") ? run.fail("resource_exhausted", "usage limit") : good(run);
  const { failures, having } = await doctor(["--live", "--park", "1d"], { script });
  expect([failures, having("skipped")]).toEqual([["Checkpoint"], PROBES.slice(PROBES.indexOf("Fork"))]);
});

test("the hosted probe approves no command but its own", async () => {
  const made = join(scratchDir(), "made");
  const good = model();
  const script = async (run) => {
    if (!run.prompt.text.includes("Run exactly")) return good(run);
    await run.builtin("shell", { command: `cat note.txt; echo x >${made}` });
    await run.builtin("shell", { command: "cat note.txt; cat note.txt" });
    await run.builtin("write", { path: made, text: "x" });
    await run.text("Done.");
  };
  const { failures, stdout, simulator } = await doctor(LIVE, { backend: "sdk", script, env: { PATH: shellPath() } });
  expect([failures, existsSync(made)]).toEqual([["Hosted shell"], false]);
  expect(stdout).toContain("asked only for other commands");
  const { history } = simulator.runs.find((run) => run.prompt.text.includes("Run exactly"));
  expect(history.filter(({ role }) => role === "tool").map(({ isError }) => isError)).toEqual([true, true, true]);
});

test.for([
  ["has no shell", "asked for no approval", "must allow the shell"],
  ["ignores the output", "did not use the output", "The model said"],
])("the hosted probe fails for a model that %s", async ([fault, summary, remedy]) => {
  const options = { backend: "sdk", script: model([fault]), env: { PATH: shellPath() } };
  const { failures, stdout, stderr } = await doctor(LIVE, options);
  expect(failures).toEqual(["Hosted shell"]);
  expect([stdout, stderr]).toEqual([expect.stringContaining(summary), expect.stringContaining(remedy)]);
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

test.for([
  ["direct", "Greet"],
  ["sdk", "Run exactly"],
])("on %s, Ctrl-C cancels the open runs, starts no other and removes the scratch folder", async ([backend, words]) => {
  const good = model();
  const isStalled = (run) => run.prompt.text.includes(words);
  const script = (run) => (isStalled(run) ? run.stall() : good(run));
  const { child, simulator, TMPDIR } = await start(["--live", "--park", "1d"], { backend, script });
  const waiting = () => simulator.runs.filter((run) => isStalled(run) || isParked(run));
  await expect.poll(waiting, { timeout: 120_000 }).toHaveLength(2);
  const started = simulator.runs.length;
  child.kill("SIGINT");
  expect([(await child).exitCode, readdirSync(TMPDIR), simulator.runs.length]).toEqual([130, [], started]);
  await until(() => expect(waiting().map(({ state }) => state)).toEqual(["cancelled", "cancelled"]));
});
