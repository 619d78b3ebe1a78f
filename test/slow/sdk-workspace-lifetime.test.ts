import { spawn, spawnSync } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { API_KEY, finish } from "../backends/rig.ts";
import { allow, follow, newWorkspace, PATIENTLY, useWorkspaceRig } from "../backends/workspace.ts";

const { rig, play } = useWorkspaceRig();
const LINGER = "sleep 600 & echo $PPID $$ $! > pids; wait";
const isRunning = (pid) =>
  /^[^Z]/.test(spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout.trim());
const allEnd = (pids) => vi.waitFor(() => expect(pids.filter(isRunning)).toEqual([]), PATIENTLY);
const linger = (kind) => (run) => run.builtin(kind, { command: LINGER }).then(() => run.stall());

/** The worker, the shell and the shell's child, once they run. */
function processesIn({ path }) {
  return vi.waitFor(async () => {
    const pids = (await readFile(join(path, "pids"), "utf8")).trim().split(" ");
    expect(pids.map(isRunning)).toEqual([true, true, true]);
    return pids;
  }, PATIENTLY);
}

async function startLingering(kind, backend = rig.backend) {
  const workspace = await newWorkspace();
  rig.simulator.script = linger(kind);
  const run = rig.start({ workspace, backend });
  const followed = follow(run);
  const [worker, ...shells] = await processesIn(workspace);
  return { run, followed, worker, shells };
}

test.each(["shell", "shellStream", "backgroundShell"])("cancelling kills a running %s", async (kind) => {
  const { run, followed, worker, shells } = await startLingering(kind);
  run.cancel();
  expect((await followed).ending).toEqual({ type: "cancelled" });
  await allEnd(shells);
  expect(isRunning(worker)).toBe(true);
});

test("cancelling denies an open permission, and a late approval runs nothing", async () => {
  const workspace = await newWorkspace();
  const hooks = () => spawnSync("ps", ["-A", "-o", "ppid=,args="], { encoding: "utf8" }).stdout;
  const worker = (await play(workspace, [["shell", { command: "printf $PPID" }]])).outcomes[0].text;
  const openHook = new RegExp(`^ *${worker} .*/dev/tcp/`, "m");
  const { ending, seen } = await play(workspace, [["shell", { command: "touch made" }]], (_, run) => {
    expect(hooks()).toMatch(openHook);
    run.cancel();
    return allow();
  });
  await seen.closed;
  await vi.waitFor(() => expect(hooks()).not.toMatch(openHook), PATIENTLY);
  expect(ending.type).toBe("cancelled");
  expect(await readdir(workspace.path)).toEqual([]);
});

test("a crash of the worker fails only its runs and ends their shells, and the next run has a new worker", async () => {
  const { followed, worker, shells } = await startLingering("shellStream");
  const crashed = Promise.withResolvers();
  rig.simulator.script = (run) => crashed.promise.then(() => run.text("Yes."));
  const bystander = finish(rig.start());
  process.kill(Number(worker), "SIGKILL");
  expect((await followed).ending).toMatchObject({ type: "failed", accepted: true, error: { code: "unavailable" } });
  crashed.resolve();
  await allEnd(shells);
  expect((await bystander).text).toBe("Yes.");
  expect((await play(await newWorkspace(), [["shell", { command: "echo hi" }]])).outcomes[0].text).toBe("hi\n");
});

test("closing the backend ends the worker and its shells", async () => {
  const backend = await rig.create();
  const { followed, worker, shells } = await startLingering("shellStream", backend);
  await backend.close();
  expect((await followed).ending.type).toBe("cancelled");
  await allEnd([worker, ...shells]);
});

test("kill -9 of the built gateway ends the worker and its shells", async () => {
  const workspace = await newWorkspace();
  rig.simulator.script = linger("shellStream");
  const program = `
    const [url, options, workspace] = JSON.parse(process.argv[1]);
    const backend = await (await import(url)).createSdkBackend(options);
    const choice = { model: (await backend.models())[0], parameters: {} };
    const messages = [{ role: "user", content: [{ type: "text", text: "Hello" }] }];
    const run = backend.start({ system: "", messages, tools: [], choice, workspace });
    for await (const { call } of run.events) if (call) run.answer(call.id, { content: [], isError: false });`;
  const url = new URL("../../src/backends/sdk/index.ts", import.meta.url);
  const input = JSON.stringify([url, { apiKey: API_KEY, dataDir: rig.dataDir, http1: false }, workspace]);
  const gateway = spawn(process.execPath, ["--input-type=module", "-e", program, input], { stdio: "ignore" });
  onTestFinished(() => gateway.kill("SIGKILL"));
  const pids = await processesIn(workspace);
  gateway.kill("SIGKILL");
  await allEnd(pids);
});

test.each([
  [401, "unauthenticated"],
  [503, "unavailable"],
])("prewarm rejects while Cursor answers %i, and that does not outlast its cause", async (status, code) => {
  const [backend, workspace] = [await rig.create(), await newWorkspace()];
  onTestFinished(() => backend.close());
  const reply = [(run) => run.text("Yes.")];
  for (const path of ["/auth/exchange_user_api_key", "/v1/models"])
    rig.simulator.refuseNext({ path, status, times: 1000 });
  await expect(backend.prewarm(workspace, "")).rejects.toMatchObject({ code });
  expect((await play(workspace, reply, allow, { backend })).ending).toMatchObject({ type: "failed", accepted: false });
  rig.simulator.reset();
  expect((await play(workspace, reply, allow, { backend })).ending.type).toBe("completed");
});

test("many deltas cross in order", async () => {
  const deltas = Array.from({ length: 5000 }, (_, index) => `${index} `);
  const speak = async (run) => {
    for (const delta of deltas) await run.text(delta);
  };
  const { all } = await play(await newWorkspace(), [speak]);
  expect(all("text").map(({ text }) => text)).toEqual(deltas);
});

test("only the recent workspaces are kept", async () => {
  const home = (await play(await newWorkspace(), [["shell", { command: 'printf "$HOME"' }]])).outcomes[0].text;
  for (let count = 0; count < 30; count++) await play(await newWorkspace(), [(run) => run.text("Yes.")]);
  await vi.waitFor(async () => expect(await readdir(join(home, ".cursor/projects"))).toHaveLength(16), PATIENTLY);
});
