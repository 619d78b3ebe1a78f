import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { createCaretgate } from "../../src/index.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { toolFile } from "../support/agents.ts";
import { scratchDir } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";

test("the library keeps each principal's sessions apart, through ctx.send too, and fires schedules", async () => {
  const sim = await startSimulator({
    async script(run) {
      const target = /Tell (ses_\w+)/.exec(run.prompt.text)?.[1];
      run.text(target ? (await run.call([{ name: "tell", args: { text: target } }]))[0].text : "Heard.");
    },
  });
  Object.assign(process.env, { CURSOR_BACKEND_URL: sim.url, CURSOR_API_KEY: "dummy", CARETGATE_LOG_LEVEL: "silent" });
  const agents = tree({
    "relay/instructions.md": "Pass it on.",
    "relay/tools/tell.ts": toolFile('await ctx.send(input.text, "From " + ctx.caller); return "told";'),
    "clock/instructions.md": "Keep time.",
    "clock/agent.ts": 'export default { schedules: [{ cron: "* * * * * *", message: "Tick", key: "ticks" }] }',
  });
  const dataDir = scratchDir();
  const caretgate = await createCaretgate({ agents, dataDir });
  onTestFinished(() => caretgate.close().then(() => sim.close()));

  const [first, second] = ["first", "second"].map((caller) => caretgate.sessionsOf(caller));
  const answer = async (sessions, message) => {
    const { id } = await sessions.create({ agent: "relay", message });
    for await (const event of sessions.follow(id)) if (event.type === "turn.settled") return { id, text: event.text };
  };
  const { id } = await answer(first, "Hello");
  for (const use of [second.get, second.events, second.interrupt, second.delete]) {
    await expect(use.call(second, id)).rejects.toMatchObject({ code: "not_found" });
  }
  expect((await answer(second, `Tell ${id}`)).text).toContain("You have no session");
  expect((await answer(first, `Tell ${id}`)).text).toBe("told");
  expect((await first.events(id)).filter(({ type }) => type === "turn.queued")).toMatchObject([
    {},
    { message: "From first" },
  ]);

  const repeated = { agent: "relay", message: "Hello", idempotencyKey: "same" };
  const sender = { authenticator: "github", id: "octocat", type: "user" };
  const mine = await first.create({ ...repeated, sender });
  const theirs = await second.create({ ...repeated, wait: true });
  const inChannel = await first.create({ ...repeated, channel: "hook", wait: true });
  expect([new Set([mine.id, theirs.id, inChannel.id]).size, theirs.answer]).toEqual([3, "Heard."]);
  expect(await first.waitForCompletion(mine)).toMatchObject({ type: "turn.settled", turnId: mine.turnId });
  expect((await first.page(mine.id, { limit: 1 })).events).toMatchObject([{ sender }]);
  await expect(second.waitForCompletion(mine)).rejects.toThrow("no session");
  await expect(first.waitForCompletion({ ...mine, turnId: theirs.turnId })).rejects.toThrow("has no turn");

  // Deleted as soon as its turn has settled, and so before its checkpoint is saved.
  const brief = await answer(first, "Forget this");
  await first.delete(brief.id);
  using database = new DatabaseSync(`${dataDir}/caretgate.db`);
  const blobsOf = database.prepare("select id from blobs where thread_id = ?");
  expect([blobsOf.all(id).length > 0, blobsOf.all(brief.id)]).toEqual([true, []]);

  await until(async () => expect(await caretgate.sessions.list()).toMatchObject([{ agent: "clock", key: "ticks" }]));
});
