// One pool of runs for hosted agents and the gateway, here with a single slot.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";

const settings = tree({ "config.yaml": "maxOpenRuns: 1\nbreakers: { dailyTokens: 1000000 }" });
const { sim, api, agent } = await useAgents({ config: join(settings, "config.yaml") });
const careful = { "tools/careful.ts": toolFile(NOTE, "needsApproval: true,") };
const statusOf = async (turn) => (await api.session(turn)).status;
const chat = () => api.post("/v1/chat/completions", { model: "auto", messages: [{ role: "user", content: "Hi" }] });

test("waiting for a person holds no slot, and each approved call still runs once", async () => {
  sim.script = async (run) => {
    if (run.tools.length === 0) return run.text("Hi.");
    run.text(
      /:result.*\n(.*)/.exec(run.prompt.text)?.[1] ??
        (await run.call([{ name: "careful", args: { text: "once" } }]))[0].text,
    );
  };
  const name = agent(careful);
  const turns = await Promise.all([1, 2, 3].map(() => api.start(name)));
  const approvals = await Promise.all(turns.map(api.approval));
  expect(await Promise.all(turns.map(statusOf))).toEqual(["waiting", "waiting", "waiting"]);
  expect((await api.settled(await api.start("plain"))).text).toBe("Hi.");
  expect((await chat()).choices[0].message.content).toBe("Hi.");

  await Promise.all(approvals.map((approval) => api.decide(approval, "allow")));
  for (const turn of turns) {
    expect((await api.settled(turn)).text).toBe("noted");
    expect(readFileSync(join((await api.session(turn)).workspace, "notes.txt"), "utf8")).toBe("once\n");
  }
});

test("a session that waits for a slot says so, can be interrupted, and runs when there is one", async () => {
  const release = Promise.withResolvers();
  sim.script = async (run) => {
    run.text("Working.");
    await release.promise;
  };
  const first = await api.start("plain");
  await api.event(first, "text");
  const [second, third] = [await api.start("plain"), await api.start("plain")];
  await until(async () =>
    expect(await Promise.all([first, second, third].map(statusOf))).toEqual(["running", "queued", "queued"]),
  );
  await expect(chat()).rejects.toThrow("503");
  await api.post(`/v1/sessions/${second.id}/interrupt`);
  expect(await statusOf(second)).toBe("idle");
  release.resolve();
  expect((await api.settled(third)).outcome).toBe("completed");
  expect(sim.runs.length).toBe(2);
});

test("subagents count against the cap, however deep and many, without deadlock", async () => {
  sim.script = async (run) => {
    expect((await api.get("/console/api/status")).runs.open).toBe(1);
    const [tool] = run.tools;
    if (tool && !run.shown.includes("Answer"))
      await run.call(["a", "b"].map((task) => ({ name: tool.name, args: { task } })));
    run.text(`Answer(${run.shown.match(/Answer\S*/g)?.join("") ?? ""})`);
  };
  const name = agent({
    "subagents/child/instructions.md": "Help.",
    "subagents/child/subagents/leaf/instructions.md": "Help.",
  });
  for (const turn of await Promise.all([api.start(name), api.start(name)])) {
    const { outcome, text } = await api.settled(turn);
    expect([outcome, text]).toEqual([
      "completed",
      expect.stringMatching(/^Answer\((Answer\((Answer\(\)){1,2}\)){1,2}\)$/),
    ]);
  }
});

test("a parent holds no slot while its subagent waits for a person", async () => {
  sim.script = async (run) => {
    const [tool] = run.tools;
    if (tool && !run.shown.includes(":result"))
      await run.call([{ name: tool.name, args: tool.name === "helper" ? { task: "Go" } : { text: "a" } }]);
    run.text("Done.");
  };
  const turn = await api.start(
    agent({
      "subagents/helper/instructions.md": "Help.",
      "subagents/helper/tools/careful.ts": careful["tools/careful.ts"],
    }),
  );
  const approval = await api.approval(turn);
  expect((await api.settled(await api.start("plain"))).outcome).toBe("completed");
  await api.decide(approval, "allow");
  expect((await api.settled(turn)).outcome).toBe("completed");
});

test("the day's budget stops a turn between two steps", async () => {
  sim.script = async (run) => {
    run.usage = { input: 400_000, output: 1 };
    for (let step = 0; ; step++) await run.call([{ name: "note", args: { text: String(step) } }]);
  };
  const turn = await api.start(agent({ "tools/note.ts": toolFile(NOTE) }));
  expect((await api.settled(turn)).error).toMatchObject({
    code: "breaker",
    message: expect.stringContaining("budget"),
  });
  expect(readFileSync(join((await api.session(turn)).workspace, "notes.txt"), "utf8")).toBe("0\n1\n2\n");
});
