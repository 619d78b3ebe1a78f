// The files in which Cursor's SDK saves a hosted session's output.
import { existsSync, mkdirSync, readdirSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { expect, test, vi } from "vitest";
import { removeOldOutput } from "../../src/agents/sessions/output.ts";
import { toolFile, useAgents } from "../support/agents.ts";
import { scratchDir, serveScript } from "../support/command.ts";
import { tree } from "../support/tree.ts";

const { sim, api, agent, dataDir } = await useAgents();
const SHELL = "rules:\n  - { tool: shell, action: allow }\n";
const LONG = { command: "seq 20000" };
const has = (text) => ({ refused: false, text: expect.stringContaining(text) });
const OFF_LIMITS = { refused: true, text: expect.stringContaining("to the gateway") };

/** Plays one turn of a session, or of a new one, and gives what its script returned. No approval is ever given. */
async function play(to, script) {
  const values = [];
  sim.script = async (run) => {
    values.push(await script(run));
  };
  const turn = await (typeof to === "string" ? api.start(to) : api.send(to, "More"));
  const { outcome } = await api.settled(turn);
  for (const { error } of sim.runs) if (error) throw error;
  expect(outcome).toBe("completed");
  return [turn, values.at(-1)];
}
const spill = async (run) => (await run.builtin("shellStream", LONG)).file;
const outputs = async (turn) => (await api.events(turn)).filter(({ type }) => type === "tool.finished");

test.for(["shell", "shellStream"])(
  "long output of a %s is read and searched, then and later, and is logged",
  async (kind) => {
    const reads = async (run, path) => {
      expect(await run.builtin("read", { path })).toEqual(has("\n12345\n"));
      expect(await run.builtin("grep", { path, pattern: "^1234.$" })).toEqual(has(":12345:12345"));
      expect(await run.builtin("grep", { path: dirname(path), pattern: "^1234.$" })).toEqual(has(":12345:12345"));
      return path;
    };
    const [turn, path] = await play(agent({ "policy.yaml": SHELL }), async (run) =>
      reads(run, (await run.builtin(kind, { command: "seq 20000; exit 3" })).file),
    );
    await play(turn, async (run) => {
      await run.builtin(kind, { command: "true" });
      await reads(run, path);
    });
    const [long, , , , silent] = await outputs(turn);
    expect(long).toMatchObject({ isError: true, output: expect.stringContaining(path) });
    expect(long.output).toMatch(/^1\n2\n.*bytes are not in the log.*\n20000\n.*Exit code 3/s);
    expect(silent.output).toBe("");
    await api.delete(`/v1/sessions/${turn.id}`);
    expect(readdirSync(join(dataDir, "output"))).not.toContain(turn.id);
  },
);

test("background output is listed and read, and the log names its file", async () => {
  const [turn, path] = await play(agent({ "policy.yaml": SHELL }), async (run) => {
    const { file: path } = await run.builtin("backgroundShell", { command: "echo $((6 * 7))x" });
    await vi.waitFor(async () => expect(await run.builtin("read", { path })).toEqual(has("42x")), {
      timeout: 20_000,
      interval: 500,
    });
    expect(await run.builtin("ls", { path: dirname(path) })).toEqual(has(basename(path)));
    return path;
  });
  expect((await outputs(turn))[0].output).toContain(path);
});

test("sessions that share a workspace reach only their own, by any spelling or link", async () => {
  const workspaceDir = scratchDir();
  const name = agent({
    "policy.yaml": "default: allow",
    "agent.ts": `export default ${JSON.stringify({ workspaceDir })}`,
  });
  const both = async (run) => [await spill(run), (await run.builtin("backgroundShell", LONG)).file];
  const [, theirs] = await play(name, both);
  await play(name, async (run) => {
    const [own] = await both(run);
    expect(await run.builtin("read", { path: own })).toEqual(has("12345"));
    symlinkSync(theirs[0], join(dirname(own), "link.txt"));
    symlinkSync(dirname(theirs[0]), join(workspaceDir, "link"));
    const paths = [
      ...theirs,
      dirname(theirs[1]),
      `file://${theirs[0]}`,
      `${dirname(own)}/${relative(dirname(own), theirs[0])}`,
      join(dirname(own), "link.txt"),
      `link/${basename(theirs[0])}`,
      join(dataDir, "output"),
      join(dataDir, "caretgate.db"),
    ];
    for (const path of paths)
      for (const kind of ["read", "grep", "ls"])
        expect(await run.builtin(kind, { path, pattern: "1" })).toEqual(OFF_LIMITS);
    // Cursor's grep follows the links that it finds.
    for (const path of [dirname(own), "."])
      expect(await run.builtin("grep", { path, pattern: "1" })).toEqual(OFF_LIMITS);
  });
});

test("a subagent reads what its parent's command saved", async () => {
  const name = agent({ "policy.yaml": SHELL, "subagents/reader/instructions.md": "Read." });
  let path = "";
  const [, answer] = await play(name, async (run) => {
    if (path) return run.text((await run.builtin("grep", { path, pattern: "^12345$" })).text);
    path = await spill(run);
    return (await run.call([{ name: "reader", args: { task: "Look" } }]))[0].text;
  });
  expect(answer).toContain(":12345:12345");
});

test("a long listing of tools is saved and read without an approval", async () => {
  const wordy = toolFile("").replace("A tool", "Does much. ".repeat(1200));
  const [turn, listing] = await play(agent({ "tools/wordy.ts": wordy }), (run) => run.lookup());
  expect(listing).toContain("Does much.");
  expect(await outputs(turn)).toMatchObject([{ isError: false }, { isError: false, output: listing }]);
});

test("old files and empty folders are removed, and no link is followed", async () => {
  const [root, outside] = [scratchDir(), scratchDir()];
  const [old, fresh, gone, foreign] = [
    join(root, "a/b/old"),
    join(root, "a/b/fresh"),
    join(root, "c/d/old"),
    join(outside, "old"),
  ];
  for (const path of [old, fresh, gone, foreign]) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "");
  }
  mkdirSync(join(root, "new"));
  symlinkSync(outside, join(root, "a/link"));
  for (const path of [old, gone, foreign, join(root, "c"), dirname(gone), dirname(old)]) utimesSync(path, 0, 0);
  await removeOldOutput(root);
  expect([old, fresh, join(root, "c"), join(root, "new"), foreign].map(existsSync)).toEqual([
    false,
    true,
    false,
    true,
    true,
  ]);
});

test("a gateway removes the old files that it finds", async () => {
  const dataDir = scratchDir();
  const old = join(dataDir, "output/old");
  mkdirSync(dirname(old));
  writeFileSync(old, "");
  utimesSync(old, 0, 0);
  await serveScript(() => {}, {
    CARETGATE_AGENTS: tree({ "a/instructions.md": "Work." }),
    CARETGATE_DATA_DIR: dataDir,
    CURSOR_API_KEY: "cursor-key",
  });
  await vi.waitFor(() => expect(existsSync(old)).toBe(false), { timeout: 20_000 });
});
