// The packed package on Node for Windows, under Wine. docs/platforms.md says what Wine cannot show.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { manifest } from "../../src/app/manifest.ts";
import { startSimulator } from "../../src/simulator/index.ts";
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

test("the example agent loads from the installed package", async () => {
  const checked = await caretgate(["check", "C:\\app\\node_modules\\caretgate\\examples\\agents"]);
  expect(checked).toMatchObject({ exitCode: 0, stderr: "", stdout: expect.stringContaining("maintainer") });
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
