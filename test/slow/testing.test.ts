// `caretgate/testing`, and the test that `init` scaffolds.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { createTestHost } from "../../src/testing/index.ts";
import { caretgate, isolated } from "../support/command.ts";
import { tree } from "../support/tree.ts";

const agents = tree({
  "lead/instructions.md": "Lead.",
  "lead/agent.ts": 'export default { model: "some-real-model[effort=high]", limits: { dailyDollars: 1 } };',
  "lead/subagents/aide/instructions.md": "Assist.",
});

test("the scaffolded test passes with node --test, and fails once the agent's policy is gone", async () => {
  const HOME = tree({ "package.json": '{ "type": "commonjs" }' });
  await caretgate(["init"], { HOME });
  const runTests = () => execa(process.execPath, ["--test"], isolated({ HOME, CARETGATE_DATABASE_URL: "nonsense" }));
  expect(await runTests()).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("pass 1") });
  expect(existsSync(join(HOME, ".caretgate"))).toBe(false);
  tree({ "agents/assistant/policy.yaml": "rules: []" }, HOME);
  expect(await runTests()).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("Secrets stay as they are") });
});

test("a script plays any model, and a subagent, and its calls wait for approvals", async () => {
  const { sessions, close } = await createTestHost({
    agents,
    async model({ message, context, call }) {
      if (context.includes("Assist.")) return `Did ${message}.`;
      await call("write", { path: "a.txt", content: message });
      return (await call("aide", { task: "that" })).output;
    },
  });
  const turn = await sessions.create({ agent: "lead", message: "Go" });
  for await (const event of sessions.follow(turn.id)) {
    if (event.type === "approval.requested") await sessions.decide(event.approvalId, { decision: "allow" });
    if (event.type === "turn.settled") break;
  }
  expect(await sessions.waitForCompletion(turn)).toMatchObject({ outcome: "completed", answer: "Did that." });
  const { workspace } = await sessions.get(turn.id);
  expect(readFileSync(join(workspace, "a.txt"), "utf8")).toBe("Go");
  await close();
  expect(existsSync(workspace)).toBe(false);
});

test("hosts side by side keep to their own scripts, and what a script throws is not lost", async () => {
  let attempts = 0;
  const hosts = await Promise.all([
    createTestHost({ agents, model: () => assert.fail(`Attempt ${++attempts}`) }),
    createTestHost({ agents: join(agents, "lead"), model: ({ call }) => call("typo") }),
  ]);
  const turns = await Promise.all(
    hosts.map(({ sessions }) => sessions.create({ agent: "lead", message: "Go", wait: true })),
  );
  expect([attempts, ...turns.map(({ outcome }) => outcome)]).toEqual([1, "failed", "failed"]);
  await expect(hosts[0].close()).rejects.toThrow("Attempt 1");
  await expect(hosts[1].close()).rejects.toThrow(/"typo", which the agent does not have. Its tools are aide/);
});
