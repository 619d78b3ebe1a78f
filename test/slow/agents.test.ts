// Hosted agents through the built command.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { NOTE, toolFile } from "../support/agents.ts";
import { BIN, isolated, ROOT, scratchDir } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { restartable } from "../support/restartable.ts";

test("after kill -9 nothing acknowledged is lost, the session is not stuck, and no tool runs again", async () => {
  const { api, simulator, restart } = await restartable(
    async (run) => {
      run.text("On it.");
      if (!run.shown.includes("Second")) await run.call([{ name: "slow", args: { text: "ran" } }]);
    },
    { "worker/tools/slow.ts": toolFile(NOTE.replace('return "noted"', "await new Promise(() => {})")) },
  );
  const first = await api.start("worker", "First");
  const notes = join((await api.session(first)).workspace, "notes.txt");
  await until(() => expect(existsSync(notes)).toBe(true));
  const second = await api.send(first, "Second", { ifBusy: "queue" });
  const before = await api.events(first);

  await restart("SIGKILL");
  expect(await api.settled(first)).toMatchObject({ outcome: "failed", text: "On it." });
  expect((await api.settled(second)).outcome).toBe("completed");
  expect((await api.events(first)).slice(0, before.length)).toEqual(before);
  expect(simulator.runs.at(-1).shown).toMatch(/First.*slow.*may or may not have run.*Second/s);
  expect(readFileSync(notes, "utf8")).toBe("ran\n");
});

test.for(["SIGKILL", "SIGTERM"])("an approval survives %s, and approving then lets the work go on", async (signal) => {
  const { api, restart } = await restartable(async (run) => {
    const { refused } = await run.builtin("shellStream", { command: "echo ran >> out.txt" });
    run.text(refused ? "Refused." : "Done.");
  });
  const turn = await api.start("worker");
  const approval = await api.approval(turn);
  await restart(signal);
  expect(await api.approval(turn)).toEqual(approval);
  await api.decide(approval, "allow");
  expect(await api.settled(turn)).toMatchObject({ outcome: "completed", text: "Done." });
  expect(readFileSync(join((await api.session(turn)).workspace, "out.txt"), "utf8")).toBe("ran\n");
});

test.for(["SIGKILL", "SIGTERM"])("a session that waits for a slot at %s runs after the restart", async (signal) => {
  const script = (run) => (run.shown.includes("Hang") ? run.text("On it.").then(() => run.stall()) : run.text("Done."));
  const { api, restart } = await restartable(script, {}, { CARETGATE_MAX_OPEN_RUNS: "1" });
  await api.event(await api.start("worker", "Hang"), "text");
  const queued = await api.start("worker");
  await until(async () => expect((await api.session(queued)).status).toBe("queued"));
  await restart(signal);
  expect(await api.settled(queued)).toMatchObject({ outcome: "completed", text: "Done." });
});

test("the log says truthfully whether each shared workspace was prewarmed", async () => {
  const sharing = (workspaceDir) => `export default ${JSON.stringify({ workspaceDir })}`;
  const { restart } = await restartable(() => {}, {
    "worker/agent.ts": sharing(scratchDir()),
    "lost/instructions.md": "Work.",
    "lost/agent.ts": sharing(join(scratchDir(), "absent")),
  });
  const log = await restart("SIGTERM");
  expect(log).toContain("Prewarmed the workspace of worker.");
  expect(log).toMatch(/Could not prewarm the workspace of lost: .* is not a folder/);
});

test.for([
  ["y\n", "Allowed."],
  ["", "Denied."],
])("`run` takes the example agent to its approval under --demo, and %j answers it", async ([input, decision]) => {
  const args = [BIN, "run", join(ROOT, "examples/agents/maintainer"), "Tidy up", "--demo"];
  const { exitCode, stdout, stderr } = await execa(process.execPath, args, { ...isolated(), stdin: undefined, input });
  expect(stderr).toContain(`Allow this call? [y/N] ${decision}`);
  expect([exitCode, stdout]).toEqual([0, expect.stringContaining("simulated")]);
});

test("`run --key` goes on with a session whose last run was killed", async () => {
  const args = [BIN, "run", join(ROOT, "examples/agents/maintainer"), "Tidy up", "--demo", "--key", "k"];
  const options = { ...isolated(), stdin: undefined };
  const first = execa(process.execPath, args, options);
  first.stderr.on("data", (chunk) => chunk.includes("[y/N]") && first.kill("SIGKILL"));
  expect((await first).signal).toBe("SIGKILL");
  expect((await execa(process.execPath, args, { ...options, input: "" })).exitCode).toBe(0);
});
