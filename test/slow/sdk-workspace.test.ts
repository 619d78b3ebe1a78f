import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withCustomSystemPrompt } from "../../src/backends/cursor/system-prompt.ts";
import { result, resumeFrom, STALE_TOKEN, tool, user } from "../backends/rig.ts";
import { allow, newWorkspace, useWorkspaceRig } from "../backends/workspace.ts";

const { rig, play } = useWorkspaceRig();

test("after a prewarm, the first run asks only for its token", async () => {
  const workspace = await newWorkspace();
  await rig.backend.prewarm(workspace, "Be brief.");
  rig.simulator.reset();
  const { ending } = await play(workspace, [(run) => run.text("Yes.")], allow, { system: "Be brief." });
  expect(ending.type).toBe("completed");
  // The SDK gets the token for a workspace's runs with the first of them, and offers no way to get it sooner.
  // Its analytics, which no run waits for, ask for tokens of their own at any time.
  const requests = new Set(rig.simulator.requests.filter((path) => !/Analytics/.test(path)));
  expect([...requests]).toEqual(["/auth/exchange_user_api_key", "/agent.v1.AgentService/Run"]);
});

test("each allowed call is announced, asked about, run and finished, in the terms that policies match", async () => {
  const workspace = await newWorkspace({ "old.txt": "needle\n", "sub/kept.txt": "" });
  const at = (name) => join(workspace.path, name);
  const { asked, started, finished, events } = await play(workspace, [
    ["shellStream", { command: "pwd; exit 3", workingDirectory: "sub" }],
    ["read", { path: "sub/../old.txt" }],
    ["write", { path: "new.txt", text: "fresh" }],
    ["grep", { pattern: "need", glob: "*.txt" }],
    ["delete", { path: `file://${at("old.txt")}` }],
    ["ls", { path: "sub" }],
    (run) => run.lookup(),
  ]);
  expect(asked).toEqual([
    ["shell", { command: "pwd; exit 3", cwd: at("sub") }],
    ["read", { path: at("old.txt") }],
    ["write", { path: at("new.txt"), content: "fresh" }],
    ["grep", { pattern: "need", path: workspace.path, glob: "*.txt" }],
    ["delete", { path: at("old.txt") }],
    ["ls", { path: at("sub") }],
  ]);
  expect(started).toEqual(asked);
  expect(finished).toEqual([
    { text: `${at("sub")}\n\nExit code 3`, isError: true },
    { text: "needle\n", isError: false },
    { text: "Written.", isError: false },
    { text: expect.stringMatching(/old.txt:1:needle$/), isError: false },
    { text: "Deleted.", isError: false },
    { text: expect.stringContaining(at("sub/kept.txt")), isError: false },
  ]);
  const story = events.filter(({ type }) => /builtin|permission/.test(type));
  const ids = story.filter(({ type }) => type === "builtin-started").map(({ call }) => call.id);
  expect(story.map((event) => [event.type, event.builtinId ?? event.callId ?? event.call.id])).toEqual(
    ids.flatMap((id) => ["builtin-started", "permission", "builtin-finished"].map((type) => [type, id])),
  );
  expect(await readdir(workspace.path)).toEqual(["new.txt", "sub"]);
  expect(await readFile(at("new.txt"), "utf8")).toBe("fresh");
});

test("a denied call leaves no trace, and the model is told why", async () => {
  const workspace = await newWorkspace({ "kept.txt": "PRIVATE" });
  const calls = [
    ...["shell", "shellStream", "backgroundShell"].map((kind) => [kind, { command: `touch ${kind}` }]),
    ["read", { path: "kept.txt" }],
    ["write", { path: "made.txt", text: "x" }],
    ["delete", { path: "kept.txt" }],
    ["grep", { pattern: "PRIV" }],
    ["ls", { path: "." }],
    ["fetch", { url: `${rig.simulator.url}/page` }],
  ];
  const atOnce = (run) => Promise.all(calls.map((call) => run.builtin(...call)));
  const { outcomes, started, finished } = await play(workspace, [atOnce], () => result("Not today.", true));
  expect(outcomes[0]).toEqual(calls.map(() => ({ refused: true, text: expect.stringContaining("Not today.") })));
  expect(started).toHaveLength(calls.length);
  expect(finished).toEqual(calls.map(() => ({ text: "Not today.", isError: true })));
  expect(await readdir(workspace.path)).toEqual(["kept.txt"]);
  expect(rig.simulator.requests).not.toContain("/page");
});

test("the request's own tool comes as a call, without a permission", async () => {
  const call = (run) => run.startCall({ name: "lookup", args: { q: 1 } });
  const { all, asked, started, outcomes } = await play(await newWorkspace(), [call], allow, {
    tools: [tool("lookup")],
  });
  expect(all("call")).toMatchObject([{ call: { name: "lookup", input: { q: 1 } } }]);
  expect([asked, started, outcomes[0].text]).toEqual([[], [], "Ours."]);
});

test("the system prompt leads the first message, and a resumed run sends only the new one", async () => {
  const workspace = await newWorkspace();
  const reply = [(run) => run.text("Yes.")];
  const first = await play(workspace, reply, allow, { system: "Be brief." });
  expect(first.seen.prompt.text).toContain("Be brief.");
  const resume = resumeFrom(first.ending.checkpoint);
  const second = await play(workspace, [...reply, ["shell", { command: "pwd" }]], allow, {
    system: "Be brief.",
    messages: [user("More")],
    resume,
  });
  expect(second.seen).toMatchObject({ resumed: true, prompt: { text: "More" } });
  expect(second.finished).toEqual([{ text: `${workspace.path}\n`, isError: false }]);
});

test("a stale token is replaced once, and never after a built-in tool has run", async () => {
  const workspace = await newWorkspace({ "a.txt": "" });
  const { runs } = rig.simulator;
  const staleOnce = (run) => (runs.length === 1 ? run.fail(...STALE_TOKEN) : run.text("Yes."));
  expect([(await play(workspace, [staleOnce])).ending.type, runs.length]).toEqual(["completed", 2]);
  const { ending } = await play(workspace, [["read", { path: "a.txt" }], (run) => run.fail(...STALE_TOKEN)]);
  expect([ending.error.code, runs.length]).toEqual(["unauthenticated", 3]);
});

test("instructions that were a system prompt lead the next message once the account lacks one", async () => {
  const workspace = await newWorkspace();
  const backend = withCustomSystemPrompt(rig.backend, () => {});
  const checkpoints = [];
  const turn = async () => {
    const resume = checkpoints.length > 0 ? resumeFrom(...checkpoints) : undefined;
    const { ending, seen } = await play(workspace, [(run) => run.text("Yes.")], allow, {
      backend,
      resume,
      system: "Be brief.",
    });
    checkpoints.push(ending.checkpoint);
    return { systemPrompt: seen.systemPrompt, timesInHistory: seen.shown.split("Be brief.").length - 1 };
  };
  rig.simulator.allowsSystemPrompt = true;
  const replaced = { systemPrompt: expect.stringMatching(/^Be brief\.\n\nEach shell command/), timesInHistory: 0 };
  expect([await turn(), await turn()]).toEqual([replaced, replaced]);
  rig.simulator.allowsSystemPrompt = false;
  const led = { systemPrompt: undefined, timesInHistory: 1 };
  expect([await turn(), await turn()]).toEqual([led, led]);
});
