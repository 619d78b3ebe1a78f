// Hosted agents through the built command.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { shellLine } from "../../src/app/shell-line.ts";
import { NOTE, toolFile } from "../support/agents.ts";
import { BIN, isolated, printed, ROOT, scratchDir } from "../support/command.ts";
import { PNG, PNG_URL, until } from "../support/gateway.ts";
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

test.for(["SIGKILL", "SIGTERM"])("a question, an image and an idempotency key survive %s", async (signal) => {
  const { api, simulator, restart } = await restartable(
    async (run) => {
      if (run.prompt.text.includes(":result")) return run.text("Done.");
      await run.call([{ name: "ask_user", args: { question: "Which one?" } }]);
    },
    { "worker/agent.ts": "export default { askUser: true }" },
  );
  const start = () => api.start("worker", "Look", { images: [PNG_URL], idempotencyKey: "first" });
  const turn = await start();
  await api.event(turn, "question.asked");
  const before = await api.get("/v1/questions");
  await restart(signal);
  expect([await start(), await api.get("/v1/questions")]).toEqual([turn, before]);
  expect(await api.send(turn, "The left one", { wait: true })).toMatchObject({ ...turn, answer: "Done." });
  expect(simulator.runs.at(-1).prompt).toMatchObject({
    text: expect.stringMatching(/Which one.*The left one/s),
    images: [{ data: PNG }],
  });
});

test.for(["SIGKILL", "SIGTERM"])("approvals survive %s, and each decision is then carried out once", async (signal) => {
  const { api, simulator, restart } = await restartable(
    async (run) => {
      const asked = run.prompt.text;
      if (asked.includes(":result")) return run.text("Done.");
      if (asked.includes("Delegate")) await run.call([{ name: "helper", args: { task: "Run it" } }]);
      else if (asked.includes("Note")) await run.call([{ name: "note", args: { text: "ran" } }]);
      else await run.builtin("shellStream", { command: "echo ran >> notes.txt; echo $((6 * 7))" });
    },
    {
      "worker/tools/note.ts": toolFile(NOTE, "needsApproval: true,"),
      "worker/subagents/helper/instructions.md": "Help.",
    },
  );
  const cases = [
    { message: "Run it", told: /:result.*\n42\n/ },
    { message: "Note it", told: /:result.*\nnoted\n/ },
    { message: "Delegate it", told: /subagent was cut off.*\n\nIts call: shell .*\nResult: 42/ },
    { message: "Run it not", told: /denied\. Not now\./, denial: "Not now." },
  ];
  const turns = await Promise.all(cases.map(({ message }) => api.start("worker", message)));
  const approvals = await Promise.all(turns.map(api.approval));
  const log = await restart(signal);
  expect(log).toContain(
    `The approval ${approvals[0].id} is waiting: worker asks to call shell in session ${turns[0].id}.`,
  );
  expect(log).not.toContain("notes.txt");

  for (const [n, { told, denial }] of cases.entries()) {
    expect(await api.approval(turns[n])).toEqual(approvals[n]);
    await api.decide(approvals[n], denial ? "deny" : "allow", denial);
    expect(await api.settled(turns[n])).toMatchObject({ outcome: "completed", text: "Done." });
    expect(simulator.runs.at(-1).prompt.text).toMatch(told);
    expect(simulator.runs.at(-1).prompt.text).not.toContain("same call again");
    const notes = join((await api.session(turns[n])).workspace, "notes.txt");
    expect(existsSync(notes) && readFileSync(notes, "utf8")).toBe(denial ? false : "ran\n");
  }
});

test("an approved command that kill -9 cuts off is not run again, though another call still waits", async () => {
  const { api, simulator, restart } = await restartable(async (run) => {
    if (run.prompt.text.includes(":result")) return run.text("Done.");
    await Promise.all(
      ["echo ran >> notes.txt; sleep 600", "true"].map((command) => run.builtin("shellStream", { command })),
    );
  });
  const turn = await api.start("worker");
  const waiting = async () => (await api.get("/v1/approvals")).approvals;
  await api.approval(turn);
  await until(async () => expect(await waiting()).toHaveLength(2));
  await restart("SIGKILL");
  await api.decide(
    (await waiting()).find(({ args }) => args.command !== "true"),
    "allow",
  );
  const notes = join((await api.session(turn)).workspace, "notes.txt");
  await until(() => expect(readFileSync(notes, "utf8")).toBe("ran\n"));
  await restart("SIGKILL");
  await api.decide(await api.approval(turn), "allow");
  expect((await api.settled(turn)).outcome).toBe("completed");
  expect(simulator.runs.at(-1).prompt.text).toContain("may or may not have run");
  expect(readFileSync(notes, "utf8")).toBe("ran\n");
});

test("a turn's deadline and its token cap still hold after a restart", async () => {
  const { api, restart } = await restartable(async (run) => {
    run.usage = { input: 6000, output: 1 };
    for (const path of [".", "./"]) {
      await run.builtin("ls", { path });
      await run.endStep();
    }
    await run.builtin("shellStream", { command: "true" });
  });
  const capped = await api.start("worker", "Go", { limits: { maxTurnTokens: 30_000 } });
  const approval = await api.approval(capped);
  const timed = await api.start("worker", "Go", { limits: { turnTimeoutMs: 5000 } });
  await api.approval(timed);
  await restart("SIGTERM");
  await api.decide(approval, "allow");
  expect([(await api.settled(capped)).error.code, (await api.settled(timed)).error.code]).toEqual([
    "breaker",
    "timeout",
  ]);
});

test("an unattended schedule is denied what would have waited", async () => {
  const schedules = [{ cron: "* * * * * *", message: "Update", key: "nightly", unattended: true }];
  const { api } = await restartable(
    async (run) => run.text((await run.builtin("shellStream", { command: "true" })).text),
    {
      "worker/agent.ts": `export default ${JSON.stringify({ schedules })}`,
    },
  );
  await until(async () => expect((await api.get("/v1/sessions")).sessions).toHaveLength(1));
  const [session] = (await api.get("/v1/sessions")).sessions;
  const [{ turnId }] = await api.events(session);
  expect((await api.settled({ ...session, turnId })).answer).toContain("nobody is there");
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

test("`run --key` takes the example agent to its approval under --demo, and goes on after it was killed there", async () => {
  const args = [BIN, "run", join(ROOT, "examples/agents/maintainer"), "Tidy up", "--demo", "--key", "k"];
  const options = isolated();
  const line = `echo $$; exec ${shellLine(process.execPath, ...args)}`;
  const first = execa("script", ["-qec", line, "/dev/null"], { ...options, stdin: "pipe" });
  process.kill(Number.parseInt(await printed(first, /\[y\/N\]/), 10), "SIGKILL");
  await first;
  const { exitCode, stdout, stderr } = await execa(process.execPath, args, options);
  expect([exitCode, stdout, stderr]).toEqual([
    0,
    expect.stringContaining("simulated"),
    expect.stringContaining("denied"),
  ]);
});
