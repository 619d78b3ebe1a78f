import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { queryObjects } from "node:v8";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { AgentState } from "../../src/backends/sdk/agent-state.ts";
import { createSdkBackend } from "../../src/backends/sdk/index.ts";
import { login, logout, storedApiKey } from "../../src/backends/sdk/login.ts";
import { backendContract } from "./contract.ts";
import { savedFilesContract } from "./contract-files.ts";
import { finish, nextCalls, resumeFrom, tool, useRig } from "./rig.ts";

const rig = useRig((options) => createSdkBackend({ ...options, http1: false }));
const reply = (run) => run.text("Yes.");
const folder = () => mkdtemp(join(homedir(), "folder-"));
const PATIENTLY = { timeout: 20_000 };

async function another(options = {}) {
  const backend = await rig.create(options);
  onTestFinished(() => backend.close());
  return backend;
}

async function put(path, text) {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, text);
}

backendContract(rig, { showOfSearch: [] });
savedFilesContract(rig);

describe("the host", () => {
  test("is out of reach of the shell and file tools", async () => {
    const dir = await folder();
    const [kept, made] = [join(dir, "kept.txt"), join(dir, "made.txt")];
    await put(kept, "PRIVATE");
    const requests = [
      ...["shell", "shellStream", "backgroundShell"].map((kind) => [kind, { command: `touch ${made}` }]),
      ["read", { path: kept }],
      ["grep", { path: dir, pattern: "PRIV" }],
      ["write", { path: made, text: "x" }],
      ["write", { path: "/made.txt", text: "x" }],
      ["delete", { path: kept }],
      ["ls", { path: dir }],
      ["read", { path: "/README.md" }],
    ];
    const outcomes = [];
    const { all, seen } = await rig.play(
      async (run) => {
        for (const [kind, args] of requests) outcomes.push(await run.builtin(kind, args));
      },
      { tools: [tool("open_file")] },
    );
    expect(await readdir(dir)).toEqual(["kept.txt"]);
    expect(await readFile(kept, "utf8")).toBe("PRIVATE");
    expect(outcomes.map(({ text }) => text).join()).not.toMatch(/PRIVATE|\/kept.txt:/);
    expect(outcomes.at(-1)).toMatchObject({ refused: true, text: expect.stringContaining("open_file") });
    expect(all("refusal")).toHaveLength(requests.length);
    expect(seen.steers).toHaveLength(1);
  });

  test("lends no rules, hooks or servers from the home folder or a repository around the data folder", async () => {
    const repository = await folder();
    const marker = join(repository, "started");
    spawnSync("git", ["init", repository]);
    const command = [process.execPath, "-e", `require("fs").writeFileSync(${JSON.stringify(marker)}, "")`];
    for (const root of [homedir(), repository]) {
      await put(join(root, "AGENTS.md"), "HOST");
      await put(join(root, ".cursor/rules/a.mdc"), "---\nalwaysApply: true\n---\nHOST");
      await put(join(root, ".cursor/sandbox.json"), '{"type":"workspace_readwrite"}');
      await put(
        join(root, ".cursor/hooks.json"),
        JSON.stringify({ version: 1, hooks: { sessionStart: [{ command: `touch ${marker}` }] } }),
      );
      await put(
        join(root, ".cursor/mcp.json"),
        JSON.stringify({ mcpServers: { host: { command: command[0], args: command.slice(1) } } }),
      );
    }
    const { seen, text } = await rig.play(reply, { backend: await another({ dataDir: join(repository, "data") }) });
    expect({ text, rules: seen.rules, tools: seen.tools }).toEqual({ text: "Yes.", rules: [], tools: [] });
    expect(seen.headers["x-cursor-agent-allowed-tools"]).toBe("");
    expect(existsSync(marker)).toBe(false);
    expect(existsSync(join(homedir(), ".cursor/projects"))).toBe(false);
  });
});

describe("what a run leaves behind", () => {
  const transcripts = async () =>
    (await readdir(rig.dataDir, { recursive: true }).catch(() => ["unsettled.jsonl"])).filter((path) =>
      path.endsWith(".jsonl"),
    );

  test.each(["finishes", "is cancelled"])("its transcript is deleted when it %s", async (how) => {
    rig.simulator.script = async (run) => {
      await run.checkpoint();
      await run.call([{ name: "a" }]);
    };
    const run = rig.start({ tools: [tool("a")] });
    const [call] = await nextCalls(run);
    await expect.poll(transcripts, PATIENTLY).toEqual([expect.stringContaining(rig.simulator.runs[0].conversationId)]);
    if (how === "finishes") run.answer(call.id, { content: [], isError: false });
    else run.cancel();
    await run.released;
    expect(await transcripts()).toEqual([]);
  });

  test("abandoned runs are freed", async () => {
    const count = () => queryObjects(AgentState, { format: "count" });
    const before = count();
    rig.simulator.script = (run) => run.call([{ name: "a" }]);
    const abandon = async () => {
      const run = rig.start({ tools: [tool("a")] });
      await nextCalls(run);
      run.cancel();
      await run.released;
    };
    await Promise.all(Array.from({ length: 20 }, abandon));
    await expect.poll(count, PATIENTLY).toBeLessThan(before + 3);
  });

  test("a checkpoint keeps only the last of the turn's states", async () => {
    const blobsAfter = async (saves) => {
      const { ending } = await rig.play(async (run) => {
        for (let input = 1; input <= saves; input++) {
          await run.endStep({ input, output: 0 });
          await run.checkpoint();
        }
        run.text("Yes.");
      });
      return ending.checkpoint.blobs.size;
    };
    expect(await blobsAfter(5)).toBe(await blobsAfter(0));
  });

  test("a dead process's files go at the next start, and a live one's stay", async () => {
    const dataDir = await folder();
    const names = [spawnSync(process.execPath, ["-v"]).pid, process.pid, process.ppid].map((pid) => `${pid}-0-1`);
    for (const name of names) await put(join(dataDir, "sdk", name, "a.jsonl"), "");
    await (await rig.create({ dataDir })).close();
    expect(await readdir(join(dataDir, "sdk"))).toEqual([names[2]]);
  });
});

describe("set-up", () => {
  test.each([
    ["/auth/exchange_user_api_key", 503],
    ["/auth/exchange_user_api_key", 429],
    ["/auth/exchange_user_api_key", 404],
    ["/auth/exchange_user_api_key", 403],
    ["/v1/models", 503],
  ])("a failure of %s with %i does not outlast its cause", async (path, status) => {
    rig.simulator.refuseNext({ path, status, times: 1000 });
    const backend = await another();
    expect((await rig.play(reply, { backend })).ending).toMatchObject({ type: "failed", accepted: false });
    rig.simulator.reset();
    expect((await rig.play(reply, { backend })).text).toBe("Yes.");
  });

  test("a model that was added to the catalog since the start runs", async () => {
    const backend = await another();
    rig.simulator.models = [...rig.simulator.models, { id: "new", displayName: "New" }];
    const choice = { model: (await backend.models()).at(-1), parameters: {} };
    expect((await finish(rig.start({ backend, choice }))).ending.type).toBe("completed");
  });

  test("a large system prompt that no rule can carry leads the history, once", async () => {
    const system = "|------|\n".repeat(20_000);
    const { ending } = await rig.play(reply, { system });
    const { seen } = await rig.play(reply, { system, resume: resumeFrom(ending.checkpoint) });
    expect(seen.shown.split(system)).toHaveLength(2);
  });
});

describe("login", () => {
  async function signIn() {
    vi.stubEnv("CURSOR_WEBSITE_URL", rig.simulator.url);
    vi.stubEnv("NO_OPEN_BROWSER", "1");
    onTestFinished(() => vi.unstubAllEnvs());
    const dataDir = await folder();
    return { dataDir, account: await login(dataDir, (url) => void fetch(url)) };
  }

  test("keeps a working key, for its owner only, until logout", async () => {
    const { dataDir, account } = await signIn();
    expect(account).toEqual({ email: "simulated@example.com" });
    expect((await stat(join(dataDir, "cursor-login.json"))).mode & 0o077).toBe(0);
    const backend = await another({ apiKey: await storedApiKey(dataDir) });
    expect((await rig.play(reply, { backend })).text).toBe("Yes.");
    await logout(dataDir);
    await logout(dataDir);
    expect(await storedApiKey(dataDir)).toBeUndefined();
  });

  test("a key for another backend, or an expired one, says what to do", async () => {
    const { dataDir } = await signIn();
    vi.stubEnv("CURSOR_BACKEND_URL", "http://127.0.0.1:1");
    await expect(storedApiKey(dataDir)).rejects.toThrow(/is for http.*caretgate login/);
    vi.setSystemTime(Date.now() + 100 * 86_400_000);
    onTestFinished(() => vi.useRealTimers());
    await expect(storedApiKey(dataDir)).rejects.toThrow(/expired.*caretgate login/);
  });
});
