// What a script needs of a turn: a result that it can parse, limits, and a command that never waits for nobody.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, onTestFinished, test } from "vitest";
import { shellLine } from "../../src/app/shell-line.ts";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { BIN, isolated, printed, scratchDir } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { commit, git } from "../support/git-server.ts";
import { tree } from "../support/tree.ts";

const { sim, api, agent, dir } = await useAgents();
const SCHEMA = { type: "object", properties: { ok: { type: "boolean" } }, required: ["ok"] };
const config = (value) => ({ "agent.ts": `export default ${JSON.stringify(value)}` });
const note = { "tools/note.ts": toolFile(`console.log("noise"); ${NOTE}`) };
const eventsOf = async (turn, type) => (await api.events(turn)).filter((event) => event.type === type);
const answers = (...texts) => {
  sim.script = (run) => run.text(texts[sim.runs.length - 1]);
};

describe("outputSchema", () => {
  test("is checked against the last step alone, which `answer` and `output` give", async () => {
    sim.script = async (run) => {
      run.text("Let me look.");
      await run.call([{ name: "note", args: { text: "a" } }]);
      run.text("And what tools are there?");
      await run.lookup();
      run.text('```json\n{"ok": true}\n```');
    };
    const zod = 'import { z } from "zod"; export default { outputSchema: z.object({ ok: z.boolean() }) }';
    expect(
      await api.settled(await api.start(agent({ "tools/note.ts": toolFile(NOTE), "agent.ts": zod }))),
    ).toMatchObject({
      outcome: "completed",
      text: expect.stringContaining("Let me look."),
      answer: '{"ok": true}',
      output: { ok: true },
    });
    expect(sim.runs.map(({ shown }) => shown)).toEqual([expect.stringContaining('"required":["ok"]')]);
  });

  test.for([
    ["as it comes", {}],
    ["that a policy holds back", { "policy.ts": "export default { onResponse: () => 'allow' }" }],
  ])("has a wrong answer %s repaired, and a message's holds for that turn only", async ([, files]) => {
    answers('{"ok": "yes"}', '{"ok": false}', "Prose.");
    const turn = await api.start(agent(files), "Go", { outputSchema: SCHEMA });
    expect(await api.settled(turn)).toMatchObject({ output: { ok: false }, text: '{"ok": "yes"}\n\n{"ok": false}' });
    expect(sim.runs[1].prompt.text).toMatch(
      /"yes".*rejected, because value\/ok must be boolean.*Reply to the last user/s,
    );
    const { requests } = await api.get(`/console/api/requests?conversation=${turn.id}`);
    expect(requests[0].reason).toBe("repair");
    const next = await api.settled(await api.send(turn, "Explain"));
    expect([next.answer, "output" in next, sim.runs[2].prompt.text]).toEqual(["Prose.", false, "Explain"]);
  });

  test("is repaired only once in each turn, and a message's takes the place of the agent's", async () => {
    answers("No.", "Still no.", "{}", "null");
    const turn = await api.start(agent(config({ outputSchema: SCHEMA })));
    expect(await api.settled(turn)).toMatchObject({
      outcome: "failed",
      answer: "Still no.",
      error: { code: "invalid_output", retryable: false, message: expect.stringContaining("not valid JSON") },
    });
    const next = await api.send(turn, "Again", { outputSchema: { type: "null" } });
    expect(await api.settled(next)).toMatchObject({ outcome: "completed", output: null });
  });

  test("of a subagent is its own, and its parent gets the answer alone", async () => {
    sim.script = async (run) => {
      if (run.tools.length === 0) return run.text(sim.runs.length === 2 ? "Seven." : "7");
      run.text(`{"ok": ${(await run.call([{ name: "helper", args: { task: "Count" } }]))[0].text === "7"}}`);
    };
    const helper = {
      "subagents/helper/instructions.md": "Help.",
      "subagents/helper/agent.ts": 'export default { outputSchema: { type: "number" } }',
    };
    expect((await api.settled(await api.start(agent(helper), "Go", { outputSchema: SCHEMA }))).output).toEqual({
      ok: true,
    });
  });

  test("that cannot be used is refused before any turn, and the OpenAPI document has it", async () => {
    const unusable = { outputSchema: { type: "objekt" } };
    await expect(api.start("plain", "Go", unusable)).rejects.toThrow(/400 outputSchema: cannot be used.*objekt/);
    await expect(api.start(agent(config(unusable)))).rejects.toThrow(/agent\.ts: outputSchema: cannot be used/);
    const { paths } = await api.get("/openapi.json");
    expect(JSON.stringify(paths["/v1/sessions"].post.requestBody)).toMatch(/outputSchema.*turnTimeoutMs.*unattended/);
  });
});

test("a failure says whether it is retryable", async () => {
  sim.script = (run) => run.fail("resource_exhausted", "Slow down");
  expect((await api.settled(await api.start("plain"))).error.retryable).toBe(true);
});

describe("a turn's limits", () => {
  test("end a command at the deadline, which a message cannot extend, and the next turn has its own", async () => {
    sim.script = (run) =>
      sim.runs.length > 1 ? run.text("Hi.") : run.builtin("shellStream", { command: "sleep 600" });
    const name = agent({ ...config({ limits: { turnTimeoutMs: 4000 } }), "policy.yaml": "default: allow" });
    const turn = await api.start(name, "Go", { limits: { turnTimeoutMs: 600_000 } });
    expect((await api.settled(turn)).error).toEqual({
      code: "timeout",
      retryable: false,
      message: expect.stringContaining("4 s"),
    });
    await until(() => expect(sim.openRuns).toBe(0));
    expect((await api.settled(await api.send(turn, "Hello"))).outcome).toBe("completed");
  });

  test("count the tokens of subagents", async () => {
    sim.script = async (run) => {
      const isParent = run.tools.length > 0;
      run.usage = { input: isParent ? 10 : 4000, output: 1 };
      for (let n = 0; isParent; n++) await run.call([{ name: "helper", args: { task: `Task ${n}` } }]);
      run.text("Helped.");
    };
    const name = agent({ "subagents/helper/instructions.md": "Help." });
    const turn = await api.start(name, "Go", { limits: { maxTurnTokens: 10_000 } });
    expect((await api.settled(turn)).error).toMatchObject({
      code: "breaker",
      message: expect.stringContaining("10000 tokens"),
    });
    expect(await eventsOf(turn, "tool.started")).toHaveLength(3);
  });
});

describe("`caretgate run`", () => {
  const options = () => isolated({ CURSOR_BACKEND_URL: sim.url, CURSOR_API_KEY: "cursor-key" });
  const argsOf = (name, ...more) => [BIN, "run", join(dir, name), "Review this", ...more];
  function start(file, args, more = {}) {
    const child = execa(file, args, { ...options(), stdin: "pipe", ...more });
    onTestFinished(() => void child.kill());
    return child;
  }
  const run = (args, more) => start(process.execPath, args, more);
  /** Runs a shell line on a pseudo-terminal, whose keyboard is the child's standard input. */
  const onTerminal = (line) => start("script", ["-qec", line, "/dev/null"]);

  /** An agent whose model asks to make a file, twice, and answers with the first outcome. */
  function toucher() {
    const workspaceDir = scratchDir();
    sim.script = async (run) => {
      const { text } = await run.builtin("shellStream", { command: "touch made" });
      await run.builtin("shellStream", { command: "touch made" });
      run.text(`Told: ${text}`);
    };
    return { name: agent(config({ workspaceDir })), isMade: () => existsSync(join(workspaceDir, "made")) };
  }

  test("--json prints the last event alone, and goes on if its caller leaves standard input open", async () => {
    sim.script = async (run) => {
      run.text("Looking.");
      await run.call([{ name: "note", args: { text: "a" } }]);
      run.text('{"ok":true}');
    };
    const schema = join(tree({ "schema.json": `\ufeff${JSON.stringify(SCHEMA)}\r\n` }), "schema.json");
    const { stdout, stderr, exitCode } = await run(argsOf(agent(note), "--json", "--output-schema", schema));
    expect(JSON.parse(stdout)).toMatchObject({ type: "turn.settled", outcome: "completed", output: { ok: true } });
    expect([exitCode, stderr]).toEqual([0, expect.stringMatching(/Looking.*noise|noise.*Looking/s)]);
  });

  test("exits with 1 on a failure and 130 on an interrupt", async () => {
    sim.script = (run) => run.text("On it.").then(() => run.stall());
    const late = await run(argsOf("plain", "--json", "--timeout", "200ms"), { input: "" });
    expect([late.exitCode, JSON.parse(late.stdout).error.code]).toEqual([1, "timeout"]);
    const child = run(argsOf("plain", "--json"), { input: "" });
    child.stderr.on("data", (chunk) => chunk.includes("On it.") && child.kill("SIGINT"));
    const { exitCode, stdout } = await child;
    expect([exitCode, JSON.parse(stdout)]).toMatchObject([130, { outcome: "cancelled", answer: "On it." }]);
  });

  test("gives piped input to the model, and never takes it for an approval", async () => {
    const { name, isMade } = toucher();
    const { stdout, exitCode } = await run(argsOf(name), { input: "y\ny\n```\n" });
    expect(sim.runs[0].prompt.text).toMatch(/Review this.*\n````\ny\ny\n```\n````/s);
    expect([exitCode, stdout, isMade()]).toEqual([0, expect.stringContaining("nobody is there"), false]);
  });

  test("refuses input without end, and input that is not text", async () => {
    const line = shellLine(process.execPath, ...argsOf("plain"));
    expect(await start("sh", ["-c", `yes | ${line}`])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("over the limit"),
    });
    expect((await run(argsOf("plain"), { input: "a\0b" })).stderr).toContain("not text");
  });

  test("asks the terminal even beside a pipe, where what was typed ahead decides nothing", async () => {
    const { name, isMade } = toucher();
    const child = onTerminal(`echo n | ${shellLine(process.execPath, ...argsOf(name))}`);
    child.stdin.write("q\n");
    await printed(child, /\[y\/N\] $/);
    child.stdin.write("a\n");
    const { exitCode, stdout } = await child;
    expect([exitCode, isMade(), stdout.match(/y\/N/g).length]).toEqual([0, true, 1]);
  });

  test("shows a write and a push as diffs", async () => {
    const url = tree({});
    git(url, "init", "-b", "main");
    commit(url, { "a.txt": "one\r\ntwo\r\n" });
    sim.script = async (run) => {
      await run.builtin("write", { path: "a.txt", text: "one\n2\n" });
      await run.builtin("shellStream", { command: "git commit -am Two" });
      await run.call([{ name: "git_push" }]);
    };
    const name = agent({ ...config({ checkout: { url } }), "policy.yaml": "rules: [{ tool: shell, action: allow }]" });
    const child = onTerminal(`exec ${shellLine(process.execPath, ...argsOf(name))}`);
    expect(await printed(child, /\[y\/N\] $/)).toMatch(/\n one\r\n-two\r\n\+2\r\nwrite .*keeps its CRLF/);
    child.stdin.write("y\n");
    expect(await printed(child, /git_push.*\[y\/N\] $/s)).toMatch(/\n-two.*\n\+2.*git_push.*pushes the commit/s);
    child.stdin.write("y\n");
    expect([(await child).exitCode, git(url, "log", "-1", "--format=%s", "--branches=caretgate")]).toEqual([0, "Two"]);
  });

  test("asks an agent's question on a terminal, where a number picks an option, and nowhere else", async () => {
    const name = agent(config({ askUser: true }));
    const args = { question: "Which\x1b[2J branch?", options: ["main", "next"] };
    sim.script = async (run) => run.text(`Told: ${(await run.call([{ name: "ask_user", args }]))[0].text}`);
    const child = onTerminal(`exec ${shellLine(process.execPath, ...argsOf(name))}`);
    expect(await printed(child, /Your answer: $/)).toMatch(/Which\\u\{1b}\[2J branch\?\s+1\. main\s+2\. next/);
    child.stdin.write("2\n");
    expect(await child).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("Told: next") });
    expect((await run(argsOf(name))).stdout).toContain("Told: There is no answer. Nobody is there");
  });

  test("on a terminal takes y for one call, and stops asking when the turn is interrupted", async () => {
    const { name, isMade } = toucher();
    const child = onTerminal(`exec ${shellLine(process.execPath, ...argsOf(name))}`);
    await printed(child, /\[y\/N\] $/);
    child.stdin.write("y\n");
    await printed(child, /Allowed.*\[y\/N\] $/s);
    child.stdin.write("\x03");
    expect([(await child).exitCode, isMade()]).toEqual([130, true]);
  });
});
