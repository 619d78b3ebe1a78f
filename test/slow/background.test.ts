import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { runningGateways } from "../../src/app/running.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { backgroundHome, isServing, onTerminal } from "../support/background.ts";
import { listening, printed } from "../support/command.ts";
import { tree } from "../support/tree.ts";

const cursor = await startSimulator();
afterAll(() => cursor.close());

const DEMO = ["--demo", "--backend", "direct", "--port", "0"];
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });

test("two starts at once give one gateway, which the other commands find, and which restarts as it was", async () => {
  const { HOME, dataDir, run, status } = backgroundHome({ folder: "my data" });
  tree({ "agents/helper/instructions.md": "Help." }, HOME);
  expect(await status()).toMatchObject({ running: false, url: null, gateways: [], service: false, connected: [] });

  const starts = await Promise.all([1, 2].map(() => run(["start", ...DEMO, "--agents", "agents"])));
  const [already, started] = starts.map(({ stdout }) => stdout).sort();
  expect(starts.map(({ exitCode }) => exitCode)).toEqual([0, 0]);
  expect(already).toMatch(/^A demo gateway is already running in the background/);
  expect(started).toContain(`caretgate console --data-dir '${dataDir}'`);
  const first = await status();
  expect(first).toMatchObject({ running: true, gateways: [{ mode: "background", demo: true, backend: "direct" }] });
  expect(started).toContain(`${first.url}/v1`);
  expect(await isServing(first.url)).toBe(true);
  expect((await run(["console", "--print"])).stdout).toContain(`${first.url}/console/#ticket=`);
  expect(await run(["start", "--backend", "sdk"])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`does not have this --backend. Use \`caretgate restart --data-dir '${dataDir}'\``),
  });

  const refusal = async (headers) => (await (await fetch(`${first.url}/v1/models`, { headers })).json()).error.message;
  expect(await refusal({})).toContain(`\`caretgate key --data-dir '${dataDir}'\``);
  expect(await refusal({ "x-forwarded-for": "192.0.2.1" })).not.toContain(dataDir);

  const following = run(["logs", "-f"]);
  await printed(following, /GET \/v1\/models 401/);
  const restarted = printed(following, /listening at/);
  expect((await run(["restart"])).exitCode).toBe(0);
  await restarted;
  const second = await status();
  expect(second.gateways).toMatchObject([{ demo: true, backend: "direct" }]);
  expect(second.pid).not.toBe(first.pid);
  const key = (await run(["key"])).stdout;
  const agents = await fetch(`${second.url}/v1/agents`, { headers: { authorization: `Bearer ${key}` } });
  expect(await agents.text()).toContain("helper");
  expect(JSON.parse((await run(["logs", "-n", "1"])).stdout).pid).toBe(second.pid);
  expect(statSync(join(dataDir, "gateway.log")).mode & 0o777).toBe(0o600);

  expect((await run(["stop"])).stdout).toBe(`Stopped the gateway at ${second.url}.`);
  expect(await isServing(second.url)).toBe(false);
  expect(readdirSync(join(dataDir, "running"))).toEqual([]);
  expect(await run(["stop"])).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/^No gateway is running/) });
});

test("start says why the gateway did not start", async () => {
  const { dataDir, run, status } = backgroundHome({ folder: "data" });
  const { port } = cursor;
  expect(await run(["start", "--demo", "--port", String(port)])).toMatchObject({
    exitCode: 1,
    stdout: "",
    stderr: `caretgate: Port ${port} is already in use. Choose another with --port.`,
  });
  const { stderr } = await run(["start"]);
  expect(stderr).toMatch(/^caretgate: No Cursor credential\..*$/);
  expect(stderr).toContain(`caretgate login --data-dir ${dataDir}`);
  expect((await status()).running).toBe(false);
});

test("a restart that could not start leaves the gateway running, and a deleted data folder ends it", async () => {
  const { dataDir, run, status } = backgroundHome({ env: { CURSOR_BACKEND_URL: cursor.url } });
  const started = await run(["start", "--backend", "direct", "--port", "0"], { CURSOR_API_KEY: "cursor-key" });
  expect(started.stderr).toContain("the direct backend is unofficial");
  const { pid, url } = await status();
  expect((await run(["restart"])).stderr).toContain("No Cursor credential");
  expect((await run(["restart", "--demo", "--port", String(cursor.port)])).stderr).toContain("already in use");
  expect((await status()).pid).toBe(pid);

  appendFileSync(join(dataDir, "gateway.log"), "An agent printed this.\n".repeat(250_000));
  await eventually(() => expect(statSync(join(dataDir, "gateway.log")).size).toBe(0));

  rmSync(dataDir, { recursive: true });
  await eventually(async () => expect(await isServing(url)).toBe(false));
});

test("stop kills a gateway that is stuck, and spares the process that a stale record names", async () => {
  const { HOME, dataDir, run, status } = backgroundHome();
  await run(["start", ...DEMO]);
  const [record] = runningGateways(dataDir);
  const running = join(dataDir, "running");
  cpSync(running, join(HOME, "stale"), { recursive: true });
  process.kill(record.pid, "SIGSTOP");
  expect(await run(["stop"])).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("was killed") });
  expect(await isServing(record.url)).toBe(false);

  const bystander = execa("sleep", ["300"], { reject: false });
  onTestFinished(() => void bystander.kill());
  cpSync(join(HOME, "stale"), running, { recursive: true });
  writeFileSync(join(running, `${record.id}.json`), JSON.stringify({ ...record, pid: bystander.pid }));
  expect((await status()).running).toBe(false);
  expect((await run(["stop"])).stdout).toMatch(/^No gateway is running/);
  bystander.kill("SIGUSR2");
  expect((await bystander).signal).toBe("SIGUSR2");
});

test("gateways in terminals share a folder, and each cleans up when it is stopped or its terminal closes", async () => {
  const { dataDir, env, run, status } = backgroundHome();
  const terminal = onTerminal("serve --demo --port 0", { ...env, NO_COLOR: "1" });
  const [, other] = await Promise.all([printed(terminal, /Ctrl-C/), listening(run(["serve", ...DEMO]))]);
  expect(other.output).toMatch(/^ +Console +caretgate console$/m);
  expect((await status()).gateways).toMatchObject([{ mode: "foreground" }, { mode: "foreground" }]);
  expect((await run(["stop"])).stderr).toMatch(/ports \d+, \d+\. Say which to stop with --port/);

  await run(["stop", "--port", new URL(other.baseUrl).port]);
  expect((await other.child).exitCode).toBe(0);
  expect((await status()).gateways).toMatchObject([{ backend: "sdk" }]);

  expect(readdirSync(join(dataDir, "sdk"))).not.toEqual([]);
  terminal.kill("SIGKILL");
  await eventually(() => expect(["running", "sdk"].flatMap((name) => readdirSync(join(dataDir, name)))).toEqual([]));
});

test("a launched client's own gateway is found, and is left to that client", async () => {
  const bin = tree({});
  writeFileSync(join(bin, "claude"), "#!/bin/sh\necho ready\nexec sleep 300\n", { mode: 0o755 });
  const { run, status } = backgroundHome({ env: { PATH: `${bin}:${process.env.PATH}` } });
  await printed(run(["launch", "claude", "--demo", "--backend", "direct"]), /ready/);
  const { running, gateways } = await status();
  expect({ running, gateways }).toMatchObject({ running: false, gateways: [{ mode: "private" }] });
  expect((await run(["console", "--print"])).stdout).toContain(gateways[0].url);
  expect((await run(["stop"])).stdout).toContain("ends when that client does");
  expect(await isServing(gateways[0].url)).toBe(true);
});

test("on a terminal and without a credential, the command offers to sign in", async () => {
  const more = { CURSOR_BACKEND_URL: cursor.url, CURSOR_WEBSITE_URL: cursor.url, NO_OPEN_BROWSER: "1" };
  const { dataDir, env } = backgroundHome({ env: more });

  const declined = onTerminal("serve", env);
  await printed(declined, /Sign in with your browser now\? \[Y\/n\]/);
  declined.stdin.write("n\n");
  expect(await declined).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("No Cursor credential") });

  const accepted = onTerminal("", env);
  await printed(accepted, /\[Y\/n\]/);
  accepted.stdin.write("\n");
  await fetch(/http\S+/.exec(await printed(accepted, /http\S+\r\n/))[0]);
  expect(await accepted).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/Signed in.*caretgate start/s) });
  expect(readFileSync(join(dataDir, "cursor-login.json"), "utf8")).toContain("apiKey");
  expect((await onTerminal("", env)).stdout).toMatch(/^Usage: caretgate/);
});
