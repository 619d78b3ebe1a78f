// `caretgate acp`, as an editor starts it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { execa } from "execa";
import { afterAll, afterEach, expect, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { toolFile } from "../support/agents.ts";
import { BIN, caretgate, isolated } from "../support/command.ts";
import { PNG, until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";

const sim = await startSimulator();
const HOME = tree({
  "agents/coder/instructions.md": "Write code.",
  "agents/coder/agent.ts": "export default { askUser: true };",
  "agents/coder/tools/shout.ts": toolFile('console.log("not JSON"); return "shouted";'),
});
const env = { HOME, CURSOR_BACKEND_URL: sim.url, CURSOR_API_KEY: "cursor-key" };

async function startEditor() {
  const child = execa(process.execPath, [BIN, "acp", "coder"], { ...isolated(env), stdin: "pipe" });
  const editor = { child, updates: [], asked: [], choose: () => new Promise(() => {}) };
  const { agent } = client({ name: "editor" })
    .onNotification("session/update", ({ params }) => void editor.updates.push(params.update))
    .onRequest("session/request_permission", async ({ params }) => {
      editor.asked.push(params.toolCall);
      const kind = await editor.choose();
      return { outcome: { outcome: "selected", optionId: params.options.find((one) => one.kind === kind).optionId } };
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION });
  return Object.assign(editor, {
    agent,
    open: async (cwd) => (await agent.request("session/new", { cwd, mcpServers: [] })).sessionId,
    prompt: (sessionId, text, ...more) =>
      agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...more] }),
    textOf: (kind) => editor.updates.flatMap((one) => (one.sessionUpdate === kind ? one.content.text : [])).join(""),
  });
}

let editor = await startEditor();
afterEach(() => {
  Object.assign(editor, { updates: [], asked: [], choose: () => new Promise(() => {}) });
  for (const run of sim.runs.splice(0)) expect(run.error).toBeUndefined();
});
afterAll(async () => {
  editor.child.kill();
  expect((await editor.child).exitCode).toBe(0);
  await sim.close();
});

test("it works in the editor's folder, shows its calls, and asks before a write", async () => {
  const cwd = tree({ "a.txt": "old\n" });
  const path = join(cwd, "a.txt");
  const session = await editor.open(cwd);
  sim.script = async (run) => {
    await run.call([{ name: "shout" }]);
    const { refused } = await run.builtin("write", { path: "a.txt", text: "new\n" });
    await run.text(refused ? "Refused." : "Written.");
  };
  editor.choose = () => "reject_once";
  const link = { type: "resource_link", name: "a.txt", uri: pathToFileURL(path).href };
  const image = { type: "image", mimeType: "image/png", data: PNG.toString("base64") };
  expect(await editor.prompt(session, "Change ", link, image)).toEqual({ stopReason: "end_turn" });
  expect(sim.runs[0].prompt).toMatchObject({
    text: expect.stringContaining(`Change \`${path}\``),
    images: [{ data: PNG }],
  });
  expect(readFileSync(path, "utf8")).toBe("old\n");
  expect(editor.asked).toMatchObject([{ kind: "edit", locations: [{ path }] }]);
  expect(editor.asked[0].content.at(-1)).toEqual({ type: "diff", path, oldText: "old\n", newText: "new\n" });

  editor.choose = () => "allow_once";
  await editor.prompt(session, "Do it");
  expect(readFileSync(path, "utf8")).toBe("new\n");
  await until(() => expect(editor.textOf("agent_message_chunk")).toBe("Refused.Written."));
  expect(editor.updates.slice(0, 2)).toMatchObject([
    { sessionUpdate: "tool_call", title: "shout {}" },
    { sessionUpdate: "tool_call_update", status: "completed", content: [{ content: { text: "shouted" } }] },
  ]);
});

test("a cancel ends the turn, at a permission request or straight after the prompt", async () => {
  const sessionId = await editor.open(tree({}));
  sim.script = (run) => run.builtin("shell", { command: "touch made" });
  for (const asked of [0, 1]) {
    const prompting = editor.prompt(sessionId, "Go");
    if (asked) await until(() => expect(editor.asked).toMatchObject([{ title: "shell touch made" }]));
    await editor.agent.notify("session/cancel", { sessionId });
    expect(await prompting).toEqual({ stopReason: "cancelled" });
  }
});

test("a question ends the editor's turn, and the next prompt is its answer", async () => {
  const session = await editor.open(tree({}));
  sim.script = async (run) => {
    const [{ text }] = await run.call([{ name: "ask_user", args: { question: "Where?" } }]);
    await run.text(` Going: ${text}`);
  };
  expect(await editor.prompt(session, "Go")).toEqual({ stopReason: "end_turn" });
  await editor.prompt(session, "There");
  await until(() => expect(editor.textOf("agent_message_chunk")).toMatch(/^Where\? Going: .*There/s));
});

test("a new thread can stop one that keeps its folder while it waits for a person", async () => {
  const cwd = tree({});
  sim.script = (run) => run.call([{ name: "ask_user", args: { question: "Where?" } }]);
  await editor.prompt(await editor.open(cwd), "Left open");
  sim.script = (run) => run.text("Free.");
  editor.choose = () => "allow_once";
  expect(await editor.prompt(await editor.open(cwd), "Next")).toEqual({ stopReason: "end_turn" });
  expect(editor.asked).toMatchObject([{ title: expect.stringContaining('"Left open" waits') }]);
});

test("what cannot be done is an error that says why", async () => {
  await expect(editor.open("relative")).rejects.toThrow("cwd: must be the absolute path of a folder");
  await expect(editor.prompt("unknown", "Hi")).rejects.toThrow(/not found/);
  const session = await editor.open(tree({}));
  await expect(editor.prompt(session, " ")).rejects.toThrow("must not be empty");
  sim.script = (run) => run.fail("invalid_argument", "Not today.");
  await expect(editor.prompt(session, "Hi")).rejects.toThrow("Not today.");
  expect(await caretgate(["acp", "nobody"], env)).toMatchObject({
    exitCode: 1,
    stdout: "",
    stderr: expect.stringContaining('no agent "nobody"'),
  });
});

test("an editor that quits leaves no turn waiting, and the next one loads the session", async () => {
  const cwd = tree({});
  const sessionId = await editor.open(cwd);
  sim.script = async (run) => {
    await run.text("Hello, Ada.");
    await run.builtin("shell", { command: "touch made" });
  };
  editor.prompt(sessionId, "I am Ada").catch(() => {});
  await until(() => expect(editor.asked).toHaveLength(1));
  editor.child.stdin.end();
  expect((await editor.child).exitCode).toBe(0);

  editor = await startEditor();
  await editor.agent.request("session/load", { sessionId, cwd, mcpServers: [] });
  await until(() => expect(editor.updates.at(-1)).toMatchObject({ status: "failed" }));
  expect([editor.textOf("user_message_chunk"), editor.textOf("agent_message_chunk")]).toEqual([
    "I am Ada",
    "Hello, Ada.",
  ]);
  sim.script = (run) => run.text(` You are ${/I am (\w+)/.exec(run.shown)[1]}.`);
  await editor.prompt(sessionId, "Who am I?");
  await until(() => expect(editor.textOf("agent_message_chunk")).toBe("Hello, Ada. You are Ada."));
});
