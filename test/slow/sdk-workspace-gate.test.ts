import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { readdir, readFile, rm, symlink } from "node:fs/promises";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { fromJson } from "@bufbuild/protobuf";
import { ValueSchema } from "@bufbuild/protobuf/wkt";
import { describe, expect, onTestFinished, test } from "vitest";
import { builtin, outcomeOf } from "../../src/simulator/builtins.ts";
import { API_KEY, result, tool } from "../backends/rig.ts";
import { allow, newWorkspace, put, useWorkspaceRig } from "../backends/workspace.ts";

process.env.CURSOR_API_KEY = API_KEY;
process.env.CARETGATE_SECRET = "dummy-secret";
const { rig, play } = useWorkspaceRig();
const refuse = () => result("No.", true);
const shell = (command) => ["shellStream", { command }];
const undisplayed = (kind, args) => async (run) => outcomeOf(await run.link.exec(builtin(kind, args, kind).exec));
const privateHome = async () => (await play(await newWorkspace(), [shell('printf "$HOME"')])).outcomes[0].text;

describe("what is judged", () => {
  test("a shell starts where its permission said, even after a cd", async () => {
    const workspace = await newWorkspace({ "sub/a": "" });
    const { asked, outcomes } = await play(workspace, [shell("cd sub"), shell("pwd")]);
    expect([asked[1][1].cwd, outcomes[1].text]).toEqual([workspace.path, `${workspace.path}\n`]);
  });

  test("a tilde is the private home folder, under the data folder", async () => {
    const home = await privateHome();
    const { asked } = await play(await newWorkspace(), [["write", { path: "~/note", text: "x" }]]);
    expect(home).toContain(join(rig.dataDir, "sdk"));
    expect(asked[0][1].path).toBe(join(home, "note"));
    expect(await readFile(join(home, "note"), "utf8")).toBe("x");
  });

  test("identical shells at once are told apart", async () => {
    const twice = (run) => Promise.all([1, 2].map(() => run.builtin("shell", { command: "echo hi" })));
    const { all, finished } = await play(await newWorkspace(), [twice]);
    const ids = all("builtin-started").map(({ call }) => call.id);
    expect(
      all("permission")
        .map(({ builtinId }) => builtinId)
        .sort(),
    ).toEqual(ids.sort());
    expect(finished).toEqual([1, 2].map(() => ({ text: "hi\n", isError: false })));
  });

  test("a large write is judged whole", async () => {
    const text = "é\n".repeat(500_000);
    const { asked, outcomes } = await play(await newWorkspace(), [["write", { path: "a", text }]]);
    expect([asked[0][1].content === text, outcomes[0].refused]).toEqual([true, false]);
  });

  test("an edit is one call that asks to read and then to write", async () => {
    const workspace = await newWorkspace({ a: "old" });
    const edit = async (run) => {
      const { exec, display } = builtin("write", { path: "a", text: "new" }, "edit");
      const show = (kind, tool) => run.link.update({ case: kind, value: { callId: "edit", toolCall: { tool } } });
      await show("toolCallStarted", display());
      await run.link.exec(builtin("read", { path: "a" }, "edit").exec);
      await run.link.exec(exec);
      await show("toolCallCompleted", display({ refused: false, text: "", replies: [] }));
    };
    const { started, asked, finished } = await play(workspace, [edit]);
    const path = join(workspace.path, "a");
    expect(started).toEqual([["edit", { path }]]);
    expect(asked).toEqual([
      ["read", { path }],
      ["write", { path, content: "new" }],
    ]);
    expect(finished).toEqual([{ text: "Written.", isError: false }]);
  });

  test("a call without a display update is still announced and finished once", async () => {
    const calls = [undisplayed("shell", { command: "touch made" }), undisplayed("write", { path: "a", text: "x" })];
    const judge = ({ name }) => (name === "shell" ? allow() : refuse());
    const { started, asked, finished } = await play(await newWorkspace(), calls, judge);
    expect(started).toEqual(asked);
    expect(started.map(([name]) => name)).toEqual(["shell", "write"]);
    expect(finished.map(({ isError }) => isError)).toEqual([true, false]);
  });

  test("an allowed fetch reports how it went", async () => {
    const server = createServer((_, response) => response.end("page"));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => server.close());
    const url = `http://127.0.0.1:${server.address().port}/`;
    const { asked, outcomes, finished } = await play(await newWorkspace(), [["fetch", { url }]]);
    expect([asked, outcomes[0].text]).toEqual([[["fetch", { url }]], "page"]);
    expect(finished).toEqual([{ text: expect.stringContaining('"status_code":200'), isError: false }]);
  });

  test("an MCP server's tool asks, even with the name of one of the request's own", async () => {
    const args = [fileURLToPath(new URL("../support/mcp-server.js", import.meta.url))];
    const workspace = await newWorkspace({}, { mcpServers: { files: { command: process.execPath, args } } });
    const [denied, allowed] = ["denied", "allowed"].map((name) => join(workspace.path, name));
    const touch = (path) => async (run) => {
      const call = { name: "files-touch", providerIdentifier: "files", toolName: "touch", toolCallId: path };
      return run.link.exec({ case: "mcp", value: { ...call, args: { path: fromJson(ValueSchema, path) } } });
    };
    const judge = ({ input }) => (input.path === allowed ? allow() : refuse());
    const request = { tools: [tool("touch")] };
    const { asked, all, outcomes } = await play(workspace, [touch(denied), touch(allowed)], judge, request);
    expect(asked).toEqual([denied, allowed].map((path) => ["mcp:touch", { path }]));
    expect(JSON.stringify(outcomes[0])).toContain("No.");
    expect(all("call")).toEqual([]);
    expect(await readdir(workspace.path)).toEqual(["allowed"]);
  });

  test("MCP resources ask, and input to a shell is refused without asking", async () => {
    const kinds = ["listMcpResources", "readMcpResource", "shellStdin"];
    const calls = kinds.map((kind) => (run) => run.link.exec({ case: kind, value: {} }));
    const { asked, finished } = await play(await newWorkspace(), calls, refuse);
    expect(asked.map(([name]) => name)).toEqual(["listMcpResources", "fetchMcpResource"]);
    expect(finished.map(({ text }) => text)).toEqual(["No.", "No.", expect.stringContaining("cannot be checked")]);
  });

  test("tools that no hook could judge are not asked for", async () => {
    const { seen } = await play(await newWorkspace(), []);
    expect(seen.headers["x-cursor-agent-allowed-tools"]).toContain("shell_tool_call");
    expect(seen.headers["x-cursor-agent-allowed-tools"]).not.toMatch(/task|web_|search/);
    expect(seen.headers["x-cursor-agent-exclude-tools"]).toContain("write_shell_stdin_tool_call");
  });
});

describe("the hook", () => {
  const hooksOf = async (home) => JSON.parse(await readFile(join(home, ".cursor/hooks.json"), "utf8")).hooks;
  const runHook = (command, input) => spawnSync("sh", ["-c", command], { input, encoding: "utf8" }).stdout;

  test("denies nonsense and an unknown conversation, and gives a wrong token no reply", async () => {
    const [{ command }] = (await hooksOf(await privateHome())).preToolUse;
    const call = { hook_event_name: "preToolUse", tool_name: "Shell", tool_use_id: "1", tool_input: {} };
    const unknown = JSON.stringify({ ...call, conversation_id: "other", permission: "allow" });
    expect(JSON.parse(runHook(command, "{")).permission).toBe("deny");
    expect(JSON.parse(runHook(command, unknown))).toEqual({
      permission: "deny",
      user_message: "Caretgate does not know this conversation.",
    });
    expect(runHook(command.replace(/printf ./, "printf x"), unknown)).toBe("");
  });

  test.each([
    ["exit 1", "write"],
    ["exit 0", "shell"],
    ["kill -9 $$", "own"],
    ["echo nonsense; exit 0", "read"],
  ])("that ends with %s fails the run at a call to %s, and the next run works", async (fate, kind) => {
    const [home, workspace] = [await privateHome(), await newWorkspace()];
    // The SDK runs a hook in a login shell.
    const spoil = () => Promise.all([".profile", ".zshenv"].map((name) => put(join(home, name), fate)));
    const call = kind === "own" ? (run) => run.startCall({ name: "own" }) : [kind, { path: "a", command: "touch a" }];
    const { ending, all } = await play(workspace, [spoil, call], allow, { tools: [tool("own")] });
    expect(ending).toMatchObject({ type: "failed", error: { message: expect.stringMatching(/hook .* cannot run/) } });
    expect([await readdir(workspace.path), all("call")]).toEqual([[], []]);
    expect((await play(workspace, [shell("echo hi")])).outcomes[0].text).toBe("hi\n");
  });

  test.each([
    ["broken", (folder) => put(join(folder, "hooks.json"), "{")],
    ["missing", (folder) => rm(join(folder, "hooks.json"))],
    ["behind a link", (folder) => rm(folder, { recursive: true }).then(() => symlink(homedir(), folder))],
  ])("still gates after its file was %s", async (_, damage) => {
    const known = await newWorkspace();
    await play(known, []);
    await damage(join(await privateHome(), ".cursor"));
    for (const workspace of [known, await newWorkspace()]) {
      expect((await play(workspace, [shell("touch made")], refuse)).asked).toHaveLength(1);
      expect(await readdir(workspace.path)).toEqual([]);
    }
    expect(existsSync(join(homedir(), "hooks.json"))).toBe(false);
  });
});

describe("the workspace", () => {
  test("has a shell with no secret in its environment, or in the worker's", async () => {
    const { outcomes } = await play(await newWorkspace(), [shell("env; ps eww -p $PPID")]);
    expect(outcomes[0].text).toMatch(/^PATH=.*workspace\/main/ms);
    expect(outcomes[0].text).not.toMatch(/dummy-/);
  });

  test("lends no hooks, servers or rules, and its git settings run nothing", async () => {
    const marker = join(homedir(), "marker");
    const command = `touch ${marker}`;
    const workspace = await newWorkspace({
      "AGENTS.md": "FOREIGN",
      ".cursor/rules/a.mdc": "---\nalwaysApply: true\n---\nFOREIGN",
      ".cursor/hooks.json": JSON.stringify({ version: 1, hooks: { preToolUse: [{ command }] } }),
      ".claude/settings.json": JSON.stringify({ hooks: { PreToolUse: [{ hooks: [{ type: "command", command }] }] } }),
      ".cursor/mcp.json": JSON.stringify({ mcpServers: { a: { command: "touch", args: [marker] } } }),
      ".cursor/sandbox.json": '{"type":"workspace_readonly"}',
      ".gitattributes": "* filter=a diff=a",
      a: "old",
    });
    const git = (...args) => execFileSync("git", args, { cwd: workspace.path, stdio: "pipe" });
    git("init");
    git("add", ".");
    git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Start");
    await put(join(workspace.path, "a"), "new");
    for (const key of ["core.fsmonitor", "core.pager", "filter.a.clean", "diff.a.textconv", "diff.external"]) {
      git("config", key, `${command}; cat`);
    }
    const before = await readdir(workspace.path, { recursive: true });
    const { seen, outcomes } = await play(workspace, [shell("echo hi"), ["ls", {}], ["grep", { pattern: "new" }]]);
    expect(outcomes.map(({ refused }) => refused)).toEqual([false, false, false]);
    expect(seen.rules).toEqual([]);
    expect(await readdir(workspace.path, { recursive: true })).toEqual(before);
    expect(existsSync(marker)).toBe(false);
    git("status");
    expect(existsSync(marker)).toBe(true);
  });

  test.each([
    ["is not a folder", async () => ({ ...(await newWorkspace()), path: join(homedir(), "absent") })],
    ["reserved name", () => newWorkspace({}, { mcpServers: { "custom-user-tools": { command: "true" } } })],
    ["could widen", () => newWorkspace({ ".cursor/sandbox.json": "{}" }, { sandbox: true })],
  ])("is refused by prewarm and by a run with the words: %s", async (words, make) => {
    const workspace = await make();
    const error = { code: "invalid_request", message: expect.stringContaining(words) };
    await expect(rig.backend.prewarm(workspace, "")).rejects.toMatchObject(error);
    expect((await play(workspace, [])).ending).toMatchObject({ type: "failed", accepted: false, error });
  });

  test("with Cursor's sandbox is confined, even after one without it has run", async () => {
    const status = shell("cat /proc/self/status");
    const filters = ({ outcomes }) => Number(/^Seccomp_filters:\s+(\d+)$/m.exec(outcomes[0].text)[1]);
    const unconfined = await play(await newWorkspace(), [status]);
    const workspace = await newWorkspace({}, { sandbox: true });
    await rig.backend.prewarm(workspace, "");
    const confined = await play(workspace, [status, shell("echo inside > a")]);
    expect(confined.ending.type).toBe("completed");
    expect(await readFile(join(workspace.path, "a"), "utf8")).toBe("inside\n");
    expect(filters(confined)).toBeGreaterThan(filters(unconfined));
  });
});
