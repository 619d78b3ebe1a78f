// What an approver is shown is what happens, whatever becomes of the connection or the files meanwhile.
import { existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { tree } from "../support/tree.ts";

const { sim, api, agent } = await useAgents();
const shell = (command, workingDirectory = "") => ["shellStream", { command, workingDirectory }];
const write = (path, text) => ["write", { path, text }];
const pathIn = async (turn, name) => join((await api.session(turn)).workspace, name);
const fileIn = async (turn, name) => readFileSync(await pathIn(turn, name));
const eventsOf = async (turn, type) => (await api.events(turn)).filter((event) => event.type === type);
const decide = ({ id }, body) => api.post(`/v1/approvals/${id}`, body);
const outcomesOf = async (turn) => JSON.parse((await api.settled(turn)).answer);

/** Makes these calls in the first run, and answers with their outcomes. A later run does only what it is asked to. */
function uses(...calls) {
  sim.script = async (run) => {
    if (sim.runs.length > 1 && !run.prompt.text.includes("Make exactly the same call again")) return run.text("Later.");
    const outcomes = [];
    for (const call of calls) outcomes.push(await run.builtin(...call));
    run.text(JSON.stringify(outcomes));
  };
}

/** Starts a turn, drops its stream at the approval, and decides at once: the SDK alone would not know for seconds. */
async function decidedAfterDrop(name, decision = "allow", reason = undefined) {
  const turn = await api.start(name);
  const approval = await api.approval(turn);
  sim.dropConnections();
  await api.decide(approval, decision, reason);
  expect((await api.settled(turn)).outcome).toBe("completed");
  expect(await eventsOf(turn, "approval.requested")).toHaveLength(1);
  return turn;
}

describe("when the stream drops while an approval waits", () => {
  test("an allowed command runs once, to its end and in its folder, and the model gets its result", async () => {
    uses(shell("echo begun >> log; sleep 0.3; echo ended >> log; echo $((6 * 7)); exit 3", "sub"));
    const turn = await decidedAfterDrop(agent({ "files/sub/log": "" }));
    expect(String(await fileIn(turn, "sub/log"))).toBe("begun\nended\n");
    expect(sim.runs[1].prompt.text).toMatch(/error="true">\n42\n+Exit code 3\n/);
  });

  test("it runs in the agent's sandbox", async () => {
    const outside = join(tree({ marker: "hidden" }), "marker");
    uses(shell(`cat ${outside}`));
    const turn = await decidedAfterDrop(agent({ "agent.ts": "export default { sandbox: {} }" }));
    expect(await eventsOf(turn, "tool.finished")).toMatchObject([{ output: expect.stringContaining("No such file") }]);
  });

  test("a denial's reason reaches the model", async () => {
    uses(shell("touch never"));
    const turn = await decidedAfterDrop("plain", "deny", "Use the script.");
    expect(sim.runs[1].prompt.text).toContain("denied. Use the script.");
    expect(existsSync(await pathIn(turn, "never"))).toBe(false);
  });

  test("a write is made as Cursor's tool would make it, and a deletion too", async () => {
    uses(write("a.txt", "one\n2\n"));
    const name = agent({ "files/a.txt": "\ufeffone\r\ntwo\r\n" });
    expect(String(await fileIn(await decidedAfterDrop(name), "a.txt"))).toBe("\ufeffone\r\n2\r\n");
    sim.reset();
    uses(["delete", { path: "a.txt" }]);
    expect(existsSync(await pathIn(await decidedAfterDrop(name), "a.txt"))).toBe(false);
  });

  test("a call that only Cursor can make is asked for again, with no word against that, and needs no second approval", async () => {
    uses(["read", { path: "a.txt" }]);
    const turn = await decidedAfterDrop(
      agent({ "files/a.txt": "Hello", "policy.yaml": "rules: [{ tool: read, action: ask }]" }),
    );
    expect(sim.runs[1].prompt.text).not.toContain("do not repeat");
    expect(await outcomesOf(turn)).toMatchObject([{ text: "Hello" }]);
  });
});

describe("an approved write", () => {
  const latin1 = (text) => Buffer.from(text, "latin1");
  const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
  const keeps = (...words) => words.map((word) => expect.stringContaining(word));

  test.for([
    ["CRLF", "a\r\nb\r\n", "a\nb\n", "a\nc\n", "a\r\nc\r\n", keeps("CRLF")],
    ["a BOM", "\ufeffa\nb\n", "a\nb\n", "a\nc\n", "\ufeffa\nc\n", keeps("byte order mark")],
    ["mixed endings", "a\r\nb\nc\r\n", "a\nb\nc\n", "a\nb\nd\n", "a\r\nb\nd\r\n", keeps("mixed")],
    ["Latin-1", latin1("café\nb\n"), "café\nb\n", "café\nthé\n", latin1("café\nthé\n"), keeps("not UTF-8")],
    ["UTF-16", utf16("a\r\nb\r\n"), "a\nb\n", "a\n日本\n", utf16("a\r\n日本\r\n"), keeps("CRLF", "UTF-16", "mark")],
  ])("to a file with %s is shown as the lines that change, and changes only those", async (row) => {
    const [, stored, shown, content, written, kept] = row;
    uses(write("a.txt", content));
    const turn = await api.start(agent({ "files/a.txt": stored }));
    const approval = await api.approval(turn);
    expect(await api.get(`/console/api/approvals/${approval.id}/before`)).toEqual({
      text: shown,
      isNew: false,
      keeps: kept,
    });
    await api.decide(approval, "allow");
    await api.settled(turn);
    expect(await fileIn(turn, "a.txt")).toEqual(Buffer.from(written));
  });

  test("of a new script in a CRLF project is the text that was shown, and the next command can run it", async () => {
    const script = "#!/bin/sh\ntrue\necho 日本\n";
    uses(write("bin/run.sh", script), shell("sh bin/run.sh"));
    const turn = await api.start(
      agent({ "files/a.txt": "a\r\n", "policy.yaml": "rules: [{ tool: shell, action: allow }]" }),
    );
    await api.decide(await api.approval(turn), "allow");
    expect((await outcomesOf(turn))[1].text).toBe("日本\n");
    expect(String(await fileIn(turn, "bin/run.sh"))).toBe(script);
  });

  test.for([
    ["ask", "a.txt", "café\n日本\n", 'not UTF-8, and its encoding may not hold "日"'],
    ["allow", "a.txt", "café\n日本\n", 'not UTF-8, and its encoding may not hold "日"'],
    ["ask", "new.png", "QUJD".repeat(20), "binary"],
    ["ask", "mixed.txt", "a\r\nb\n", "mixed line endings"],
  ])("under `%s` is refused if %s would not hold its text", async ([action, path, content, cause]) => {
    uses(write(path, content));
    const files = { "files/a.txt": latin1("café\n"), "files/mixed.txt": "a\r\nb\n" };
    const turn = await api.start(agent({ ...files, "policy.yaml": `default: ${action}` }));
    expect(await outcomesOf(turn)).toMatchObject([{ refused: true, text: expect.stringContaining(cause) }]);
    expect(await fileIn(turn, "a.txt")).toEqual(latin1("café\n"));
  });

  test.for([
    ["changed", write("a.txt", "model\n")],
    ["made", write("new.txt", "model\n")],
    ["changed before its deletion", ["delete", { path: "a.txt" }]],
  ])("asks again if the file was %s meanwhile, even when allowed for the session", async ([, call]) => {
    uses(call);
    const turn = await api.start(agent({ "files/a.txt": "first\n" }));
    const first = await api.approval(turn);
    writeFileSync(first.args.path, "person\n");
    await decide(first, { decision: "allow", scope: "session" });
    const second = await api.approval(turn);
    expect(second).toMatchObject({ args: first.args, reason: expect.stringContaining("changed") });
    expect((await api.get(`/console/api/approvals/${second.id}/before`)).text).toBe("person\n");
    await api.decide(second, "deny");
    await api.settled(turn);
    expect(readFileSync(first.args.path, "utf8")).toBe("person\n");
  });
});

test("an approval carries its rule's reason and a link's target, asks again if that moves, and records who decided", async () => {
  const linked = Promise.withResolvers();
  sim.script = (run) => linked.promise.then(() => run.builtin(...write("link", "new\n"))).then(() => run.text("Done."));
  const rules = "rules: [{ tool: write, action: ask, reason: Writes are reviewed. }]";
  const turn = await api.start(agent({ "files/one": "same\n", "files/two": "same\n", "policy.yaml": rules }));
  const [path, one, two] = await Promise.all(["link", "one", "two"].map((name) => pathIn(turn, name)));
  symlinkSync(one, path);
  linked.resolve();
  const shown = { reason: "Writes are reviewed.", links: [{ path, target: one }] };
  const first = await api.approval(turn);
  expect([first, await api.event(turn, "approval.requested")]).toMatchObject([shown, shown]);

  rmSync(path);
  symlinkSync(two, path);
  await api.decide(first, "allow");
  const second = await api.approval(turn);
  expect(second.links).toEqual([{ path, target: two }]);
  await api.decide(second, "allow");
  await api.settled(turn);
  expect([readFileSync(one, "utf8"), readFileSync(two, "utf8")]).toEqual(["same\n", "new\n"]);
  expect(await api.event(turn, "approval.resolved")).toMatchObject({ decision: "allow", decidedBy: "owner" });
});

test("`scope: session` covers identical calls in later turns, and no other call or session", async () => {
  sim.script = async (run) => {
    await run.builtin(...shell(`echo ${/Say (\w+)/.exec(run.prompt.text)[1]} >> log`));
    run.text("Done.");
  };
  const turn = await api.start("plain", "Say one");
  const approval = await api.approval(turn);
  await expect(decide(approval, { decision: "deny", scope: "session" })).rejects.toThrow("400 scope");
  await expect(decide(approval, { decision: "allow", endTurn: true })).rejects.toThrow("400 endTurn");
  await decide(approval, { decision: "allow", scope: "session" });
  await api.settled(turn);
  await api.settled(await api.send(turn, "Say one again"));
  for (const other of [await api.send(turn, "Say two"), await api.start("plain", "Say one")]) {
    await api.decide(await api.approval(other), "deny");
    await api.settled(other);
  }
  expect(String(await fileIn(turn, "log"))).toBe("one\none\n");
});

describe("a denial that ends the turn", () => {
  const ended = (reason) => ({
    outcome: "failed",
    error: { code: "forbidden", retryable: false, message: expect.stringContaining(reason) },
  });

  test("by an approver lets the model try nothing else, and the next turn knows why", async () => {
    uses(shell("touch first"), shell("touch second"));
    const turn = await api.start("plain");
    await decide(await api.approval(turn), { decision: "deny", reason: "Wrong repository.", endTurn: true });
    expect(await api.settled(turn)).toMatchObject(ended("Wrong repository."));
    expect(await eventsOf(turn, "tool.started")).toHaveLength(1);
    await api.settled(await api.send(turn, "Why?"));
    expect(sim.runs[1].shown).toMatch(/Go.*touch first.*Wrong repository.*Why\?/s);
  });

  test("by a rule ends it from within a subagent too", async () => {
    sim.script = async (run) => {
      await run.call([{ name: run.tools[0].name, args: { task: "Note it", text: "a" } }]);
      run.text("Went on.");
    };
    const name = agent({
      "policy.yaml": "rules: [{ tool: note, action: deny, endTurn: true, reason: No notes. }]",
      "subagents/helper/instructions.md": "Help.",
      "subagents/helper/tools/note.ts": toolFile(NOTE),
    });
    const turn = await api.start(name);
    expect(await api.settled(turn)).toMatchObject({ ...ended("No notes."), text: "" });
    expect((await eventsOf(turn, "tool.finished")).map(({ subagent }) => subagent)).toEqual(["helper", undefined]);
  });
});

test("`unattended`, on an agent or a message, turns each ask into a denial with its reason, in a subagent too", async () => {
  sim.script = async (run) => {
    const [tool] = run.tools;
    const [{ text }] = await run.call([{ name: tool.name, args: { task: "Note it", text: "a" } }]);
    run.text(text);
  };
  const files = {
    "policy.yaml": "rules: [{ tool: note, action: ask, reason: Notes are reviewed. }]",
    "subagents/helper/instructions.md": "Help.",
    "subagents/helper/agent.ts": "export default { unattended: false }",
    "subagents/helper/tools/note.ts": toolFile(NOTE),
  };
  const turns = [
    await api.start(agent({ ...files, "agent.ts": "export default { unattended: true }" })),
    await api.start(agent(files), "Go", { unattended: true }),
  ];
  for (const turn of turns) {
    expect((await api.settled(turn)).answer).toMatch(/needs an approval, and nobody is there.* Notes are reviewed\./);
    expect(await eventsOf(turn, "approval.requested")).toEqual([]);
  }
});
