// The packed package on Node for Windows, under Wine. docs/platforms.md says what Wine cannot show.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import OpenAI from "openai";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { manifest } from "../../src/app/manifest.ts";
import { SettingsFile } from "../../src/files/editing/settings-file.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { sessionsClient } from "../support/agents.ts";
import { isServing } from "../support/background.ts";
import { tree } from "../support/tree.ts";
import { boot, caretgate, DRIVE, node, onWindows, shutDown } from "./wine.ts";

const home = tree({ ".keep": "" }, join(DRIVE, "Users Folder/Zoë"));
const dataDir = join(home, "my data");
const cursor = await startSimulator({ apiKeys: ["cursor-key"] });
const env = { CURSOR_BACKEND_URL: cursor.url, CURSOR_API_KEY: "cursor-key" };
const run = (args, more = {}) => caretgate([...args, "--data-dir", onWindows(dataDir)], { ...env, ...more });
const status = async () => JSON.parse((await run(["status", "--json"])).stdout);

beforeAll(boot);
afterAll(() => Promise.all([shutDown(), cursor.close()]));

test("it is Windows that the command runs on", async () => {
  expect((await node(["-p", "process.platform"])).stdout).toBe("win32");
  expect(await caretgate(["--version"])).toEqual({ exitCode: 0, stdout: manifest.version, stderr: "" });
});

test("doctor passes although no client is installed", async () => {
  const { exitCode, stdout } = await run(["doctor"]);
  expect(stdout).toMatch(/Codex .*not installed/);
  expect(stdout).not.toContain("FAILED");
  expect(exitCode).toBe(0);
});

test("the example agent loads from the installed package, and is refused for want of a sandbox", async () => {
  const checked = await caretgate(["check", "C:\\app\\node_modules\\caretgate\\examples\\agents"]);
  // Only its agent.ts says that it wants one.
  expect(checked).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^\S+maintainer: .* needs a sandbox.*WSL 2\.$/),
  });
});

describe("a gateway in the background", () => {
  let url: string;
  let apiKey: string;
  const tool = (name) => ({ type: "function", function: { name, parameters: { type: "object" } } });
  const chat = (messages) =>
    new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 }).chat.completions.create({
      model: "auto",
      tools: [tool("weather"), tool("Read")],
      messages,
    });

  beforeAll(async () => {
    tree(
      {
        "policy.yaml":
          'rules:\r\n  - { tool: Read, args: { file_path: "**/.env" }, action: deny, reason: Secret. }\r\n',
        "agents/worker/instructions.md": "Work.",
      },
      home,
    );
    const flags = ["--port", "0", "--policy", onWindows(join(home, "policy.yaml"))];
    const started = await run(["start", ...flags, "--agents", onWindows(join(home, "agents"))]);
    expect(started.exitCode, started.stderr).toBe(0);
    expect(started.stdout).toContain("caretgate stop --data-dir 'C:\\Users Folder\\Zoë\\my data'");
    ({ url } = await status());
    apiKey = (await run(["key"])).stdout;
  });

  test("serves a tool loop on one run", async () => {
    cursor.script = async (run) => {
      const [{ text }] = await run.call([{ name: "weather" }]);
      run.text(`It is ${text}.`);
    };
    const question = { role: "user", content: "Weather?" };
    const [{ message }] = (await chat([question])).choices;
    const result = { role: "tool", tool_call_id: message.tool_calls[0].id, content: "sunny" };
    expect((await chat([question, message, result])).choices[0].message.content).toBe("It is sunny.");
    expect(cursor.runs).toHaveLength(1);
  });

  test("keeps a call for a denied path from the client", async () => {
    cursor.script = async (run) => {
      const [{ text }] = await run.call([{ name: "Read", args: { file_path: "C:\\work\\app\\.env" } }]);
      run.text(text);
    };
    const [{ message }] = (await chat([{ role: "user", content: "Read it." }])).choices;
    expect(message.tool_calls).toBeUndefined();
    expect(message.content).toContain("Secret.");
  });

  test("fails a hosted turn whose hook cannot run, and says so", async () => {
    const api = sessionsClient({ url, apiKey });
    cursor.script = async (run) => void (await run.builtin("shellStream", { command: "echo ran" }));
    const { outcome, error } = await api.settled(await api.start("worker"));
    expect({ outcome, message: error?.message }).toEqual({
      outcome: "failed",
      message: expect.stringMatching(/hook .* cannot run.*PowerShell/s),
    });
  });

  test("connect gives Codex a key command that works, and disconnect puts its file back", async () => {
    const config = '\uFEFF# Mine\r\nmodel = "gpt"\r\n';
    const file = join(tree({ "config.toml": config }, join(home, ".codex")), "config.toml");
    const CODEX_HOME = onWindows(dirname(file));
    expect(await run(["connect", "codex"], { CODEX_HOME })).toMatchObject({ exitCode: 0, stderr: "" });
    const { command, args } = SettingsFile.read(file).get("model_providers", "caretgate", "auth");
    expect(command).toBe("C:\\node\\node.exe");
    const headers = { authorization: `Bearer ${(await node(args)).stdout}` };
    expect((await fetch(`${url}/v1/models`, { headers })).status).toBe(200);
    await run(["disconnect", "codex"], { CODEX_HOME });
    expect(readFileSync(file, "utf8")).toBe(config);
  });

  test("launch says how to install a client that is absent", async () => {
    const { exitCode, stderr } = await run(["launch", "codex", "--port", new URL(url).port]);
    expect(stderr).toContain("npm install -g @openai/codex");
    expect(exitCode).toBe(1);
  });

  test("is one of a kind, logs, and cleans up when it is stopped", async () => {
    expect((await run(["start"])).stdout).toContain("already running in the background");
    expect((await run(["logs"])).stdout).toContain("POST /v1/chat/completions 200");
    expect(await run(["stop"])).toEqual({ exitCode: 0, stdout: `Stopped the gateway at ${url}.`, stderr: "" });
    expect(await isServing(url)).toBe(false);
    expect(["running", "sdk"].flatMap((name) => readdirSync(join(dataDir, name)))).toEqual([]);
    expect((await status()).running).toBe(false);
  });
});

test("the scheduled task's command line starts the service's gateway", async () => {
  const { stdout: task } = await run(["service", "install", "--print", "--demo", "--backend", "direct", "--port", "0"]);
  const [program, line] = ["Command", "Arguments"].map((name) => new RegExp(`<${name}>(.*)<`).exec(task)[1]);
  // As the scheduler does, this gives Windows the line as it stands.
  const spawn = `child_process.spawnSync(...${JSON.stringify([program, [line], { windowsVerbatimArguments: true }])})`;
  expect((await node(["-p", `${spawn}.status`])).stdout).toBe("0");
  const log = () => readFileSync(join(dataDir, "gateway.log"), "utf8");
  await vi.waitFor(() => expect(readdirSync(join(dataDir, "running")).join(), log()).toContain(".json"), 60_000);
  expect((await status()).gateways).toMatchObject([{ mode: "service", demo: true }]);
  expect((await run(["stop"])).stdout).toMatch(/^Stopped/);
});
