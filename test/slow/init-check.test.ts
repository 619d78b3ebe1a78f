import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { caretgate, ROOT } from "../support/command.ts";
import { tree } from "../support/tree.ts";

test("what init makes passes check without a warning, and is never overwritten", async () => {
  const HOME = tree({ "package.json": "{}" });
  expect((await caretgate(["init"], { HOME })).stdout).toContain("caretgate check agents/assistant");
  tree({ "agents/assistant/instructions.md": "Mine." }, HOME);
  const [again, checked] = await Promise.all([caretgate(["init"], { HOME }), caretgate(["check"], { HOME })]);
  expect(again).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("is not empty") });
  expect(readFileSync(join(HOME, "agents/assistant/instructions.md"), "utf8")).toBe("Mine.");
  expect(checked).toMatchObject({ exitCode: 0, stdout: "assistant: ok (model: auto; tools: get_time)", stderr: "" });
});

test("check names each mistake in each agent and in the server's policy, and exits", async () => {
  const HOME = tree({
    "server.yaml": "default: maybe",
    "team/bad/instructions.md": "",
    "team/bad/tools/a.ts": "setInterval(() => {}, 1000);",
    "team/good/instructions.md": "Be useful.",
  });
  const { exitCode, stdout, stderr } = await caretgate(["check", "--agents", "team", "--policy", "server.yaml"], {
    HOME,
  });
  expect([exitCode, stdout]).toEqual([1, "good: ok (model: auto)"]);
  expect(stderr.split("\n").map((line) => line.split(": ")[0])).toEqual([
    "server.yaml:1",
    join(HOME, "team/bad/instructions.md"),
    join(HOME, "team/bad/tools/a.ts"),
  ]);
});

test("the example passes check, given as one agent's folder", async () => {
  expect(await caretgate(["check", join(ROOT, "examples/agents/maintainer")])).toMatchObject({
    exitCode: 0,
    stdout: "maintainer: ok (model: auto; tools: list_vulnerabilities, read_skill; subagents: reviewer)",
  });
});

test("check and the doctor fail on a host without a sandbox, and check advises against Cursor's", async () => {
  const HOME = tree({
    "agents/new/instructions.md": "Be useful.",
    "agents/new/agent.mjs": "export default { sandbox: {} };",
    "agents/old/instructions.md": "Be useful.",
    "agents/old/agent.mjs": "export default { sandbox: true };",
  });
  const broken = tree({
    bash: "",
    bwrap: "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
  });
  chmodSync(join(broken, "bwrap"), 0o755);
  const [checked, examined] = await Promise.all([
    caretgate(["check"], { HOME, PATH: tree({ bash: "" }) }),
    caretgate(["doctor", "--demo", "--agents", "agents"], { HOME, PATH: broken }),
  ]);
  expect([checked.exitCode, checked.stdout]).toEqual([1, "old: ok (model: auto)"]);
  expect(checked.stderr).toMatch(/new: .*apt install bubblewrap.*\n.*old: .*Write sandbox: \{\}/);
  expect(examined.exitCode).toBe(1);
  expect(examined.stdout + examined.stderr).toMatch(/no sandbox for 1.*uid map.*user namespaces/s);
});
