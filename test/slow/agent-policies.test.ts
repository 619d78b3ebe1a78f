// The real SDK runs real shell and file tools here, in scratch workspaces.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";

const serverPolicy = join(
  tree({
    "policy.yaml": `rules:
      - { tool: shell, args: { command: "touch forbidden*" }, action: deny, reason: The server says no. }
      - { tool: Bash, args: { command: "rm *" }, action: deny, reason: Keep it. }
      - { tool: Bash, action: ask }`,
  }),
  "policy.yaml",
);
const { sim, api, agent, dataDir } = await useAgents({ policy: serverPolicy });
const filesOf = async (turn) => readdirSync((await api.session(turn)).workspace);
const shell = (command) => ["shellStream", { command }];

/** Uses built-in tools one after another, and answers with what became of each. Later turns only answer. */
function uses(...calls) {
  sim.script = async (run) => {
    if (sim.runs.length > 1) return run.text("Later.");
    const outcomes = [];
    for (const call of calls) outcomes.push(await run.builtin(...call));
    run.text(JSON.stringify(outcomes));
  };
}
const outcomesOf = async (turn) => JSON.parse((await api.settled(turn)).text);

describe("built-in tools", () => {
  test("run as the policy says, and a denied one leaves no trace and tells the model why", async () => {
    const name = agent({
      "files/readme.txt": "Hello",
      "policy.yaml": `default: allow
rules:
  - { tool: write, args: { path: "**/.env" }, action: deny, reason: Secrets stay as they are. }`,
    });
    uses(
      ["read", { path: "readme.txt" }],
      shell("touch made"),
      ["write", { path: ".env", text: "A=1" }],
      shell("touch first && echo A=1 > .env"),
      shell("true; touch forbidden"),
      ["read", { path: join(dataDir, "caretgate.db") }],
    );
    const turn = await api.start(name);
    expect(await outcomesOf(turn)).toMatchObject([
      { refused: false, text: "Hello" },
      { refused: false },
      { refused: true, text: expect.stringContaining("Secrets stay as they are.") },
      { refused: true },
      { refused: true, text: expect.stringContaining("The server says no.") },
      { refused: true },
    ]);
    expect(await filesOf(turn)).toEqual(["made", "readme.txt"]);
    const events = await api.events(turn);
    const ofType = (type) => events.filter((event) => event.type === type);
    expect(ofType("tool.started").map(({ tool }) => tool)).toEqual([
      "read",
      "shell",
      "write",
      "shell",
      "shell",
      "read",
    ]);
    expect(ofType("tool.finished").map(({ isError }) => isError)).toEqual([false, false, true, true, true, true]);
  });

  test("ask by default, and an approval covers one call", async () => {
    uses(shell("echo once >> out.txt"), shell("echo once >> out.txt"));
    const turn = await api.start("plain");
    const first = await api.approval(turn);
    expect(first).toMatchObject({ tool: "shell", args: { command: "echo once >> out.txt" } });
    expect([await filesOf(turn), (await api.session(turn)).status]).toEqual([[], "waiting"]);
    await api.decide(first, "allow");
    await expect(api.decide(first, "deny")).rejects.toThrow("409");
    await api.decide(await api.approval(turn), "deny", "Once is enough.");
    expect((await outcomesOf(turn))[1]).toMatchObject({
      refused: true,
      text: expect.stringContaining("Once is enough."),
    });
    expect(readFileSync(join((await api.session(turn)).workspace, "out.txt"), "utf8")).toBe("once\n");
  });
});

describe("a pending approval", () => {
  test("expires to a denial", async () => {
    uses(shell("touch late"));
    const turn = await api.start(agent({ "agent.ts": "export default { limits: { approvalTimeoutMs: 50 } }" }));
    expect(await outcomesOf(turn)).toMatchObject([{ refused: true, text: expect.stringContaining("in time") }]);
    expect(await filesOf(turn)).toEqual([]);
  });

  test("is closed by an interrupt", async () => {
    uses(shell("touch never"));
    const turn = await api.start("plain");
    const approval = await api.approval(turn);
    expect(await api.post(`/v1/sessions/${turn.id}/interrupt`)).toEqual({ interrupted: true });
    await expect(api.decide(approval, "allow")).rejects.toThrow("409");
    expect((await api.get("/v1/approvals")).approvals).toEqual([]);
    await until(() => expect(sim.openRuns).toBe(0));
    expect(await filesOf(turn)).toEqual([]);
  });

  test("and its call are settled before a new message's turn starts", async () => {
    uses(shell("touch never"));
    const first = await api.start("plain");
    await api.approval(first);
    await api.settled(await api.send(first, "Leave it"));
    const types = (await api.events(first)).map(({ type }) => type).join(" ");
    expect(types).toContain("approval.requested approval.resolved tool.finished turn.settled turn.queued turn.started");
    expect(sim.runs[1].shown).toMatch(/touch never.*was not run.*Leave it/s);
  });

  test("does not let a queued message past the policy, nor leave the session refusing for ever", async () => {
    uses(shell("touch never"));
    const policy =
      'export default { beforeModel: ({ messages }) => JSON.stringify(messages).includes("password") ? "deny" : undefined }';
    const turn = await api.start(agent({ "policy.ts": policy }));
    await api.approval(turn);
    await api.send(turn, "My password", { ifBusy: "queue" });
    expect((await api.settled(await api.send(turn, "One"))).outcome).toBe("failed");
    expect((await api.settled(await api.send(turn, "Two"))).outcome).toBe("completed");
    expect(sim.runs[1].shown).not.toContain("password");
  });

  test("outlasts the upstream run that asked for it", async () => {
    const dropped = Promise.withResolvers();
    sim.script = async (run) => {
      if (sim.runs.length > 1) return run.text(/:result.*\n(.*)/.exec(run.prompt.text)[1]);
      void dropped.promise.then(() => sim.dropConnections());
      await run.call([{ name: "careful", args: { text: "once" } }]);
    };
    const turn = await api.start(agent({ "tools/careful.ts": toolFile(NOTE, "needsApproval: true,") }));
    const approval = await api.approval(turn);
    dropped.resolve();
    await api.event(turn, "usage");
    await api.decide(approval, "allow");
    expect(await api.settled(turn)).toMatchObject({ outcome: "completed", text: "noted" });
    expect(readFileSync(join((await api.session(turn)).workspace, "notes.txt"), "utf8")).toBe("once\n");
  });
});

test("a subagent inherits its parent's denials, and its approvals appear on the root session", async () => {
  const name = agent({
    "policy.yaml": 'rules:\n  - { tool: shell, args: { command: "touch denied" }, action: deny }',
    "subagents/helper/instructions.md": "You help.",
    "subagents/helper/policy.yaml": "default: allow",
  });
  sim.script = async (run) => {
    if (run.tools.length > 0)
      return run.text((await run.call([{ name: "helper", args: { task: "Try both" } }]))[0].text);
    const outcomes = [await run.builtin(...shell("touch denied")), await run.builtin(...shell("touch asked"))];
    run.text(outcomes.map(({ refused }) => refused).join());
  };
  const turn = await api.start(name);
  const approval = await api.approval(turn);
  expect(approval).toMatchObject({ subagent: "helper", args: { command: "touch asked" } });
  await api.decide(approval, "allow");
  expect((await api.settled(turn)).text).toBe("true,false");
  expect(await filesOf(turn)).toEqual(["asked"]);
});

test("policy functions refuse a message before the model, and a response before anyone sees it", async () => {
  const name = agent({
    "policy.ts": `export default {
      beforeModel: ({ messages }) => JSON.stringify(messages).includes("password") ? "deny" : undefined,
      onResponse: ({ text }) => text.includes("leak") ? { action: "deny", reason: "It says too much." } : "allow",
    }`,
  });
  sim.script = async (run) =>
    void run.text(run.prompt.text.includes("Tell") && !run.shown.includes("Hello") ? "A leak" : "Hi.");
  const refused = await api.start(name, "My password");
  expect(await api.settled(refused)).toMatchObject({ outcome: "failed", error: { code: "forbidden" } });
  expect(sim.runs).toEqual([]);
  expect((await api.settled(await api.send(refused, "Tell me"))).error.message).toContain("It says too much.");
  expect(await api.settled(await api.send(refused, "Hello"))).toMatchObject({ outcome: "completed", text: "Hi." });
  expect(JSON.stringify(await api.events(refused))).not.toContain("A leak");
});

test("on the gateway, only the server policy's explicit denials count, and the client never sees those calls", async () => {
  sim.script = async (run) => {
    const [denied] = await run.call([{ name: "Bash", args: { command: "ls && rm -rf x" } }]);
    expect(denied).toMatchObject({ isError: true, text: expect.stringContaining("Keep it.") });
    await run.call(["rm y", "ls"].map((command) => ({ name: "Bash", args: { command } })));
  };
  const tools = [{ name: "Bash", input_schema: { type: "object" } }];
  const { content } = await api.post("/v1/messages", {
    model: "auto",
    messages: [{ role: "user", content: "Go" }],
    tools,
  });
  expect(content.map(({ input }) => input)).toEqual([{ command: "ls" }]);
});

test("a runaway is billed, whether denials or the limit on calls end it", async () => {
  const billed = async () => (await api.get("/console/api/requests")).requests[0];
  sim.script = async (run) => {
    run.usage = { input: 1000, output: 1 };
    for (;;) await run.call([{ name: "Bash", args: { command: "rm x" } }]);
  };
  const tools = [{ name: "Bash", input_schema: { type: "object" } }];
  const asked = api.post("/v1/messages", { model: "auto", messages: [{ role: "user", content: "Go" }], tools });
  await expect(asked).rejects.toThrow("the policy denies");
  expect((await billed()).input_tokens).toBeGreaterThanOrEqual(19_000);

  sim.reset();
  uses(shell("true"), shell("true"));
  const limited = { "policy.yaml": "default: allow", "agent.ts": "export default { limits: { maxToolCalls: 1 } }" };
  const turn = await api.start(agent(limited));
  expect(await api.settled(turn)).toMatchObject({ error: { code: "breaker" } });
  expect((await api.event(turn, "usage")).usage.input).toBeGreaterThan(0);
});
