import { expect, onTestFinished, test } from "vitest";
import { channelFile, soon, startGithub, startSlack } from "../support/channels.ts";
import { restartable } from "../support/restartable.ts";

const never = new Promise<never>(() => {});

test("after kill -9 and a redelivery, each thread on GitHub and Slack has exactly one reply", async () => {
  const [github, slack] = await Promise.all([startGithub(), startSlack()]);
  onTestFinished(() => Promise.all([github.close(), slack.close()]).then(() => {}));
  // When the process dies, one reply has not arrived, one has arrived unknown to it, and one turn is still running.
  const fates = ["unsent", "unconfirmed", "running"];
  const files = { ...channelFile("github", github.options), ...channelFile("slack", slack.options) };
  const { target, simulator, restart } = await restartable(
    (run) => (run.shown.includes("fate-running") ? never : run.text(/fate-(\w+)/.exec(run.shown)[1])),
    Object.fromEntries(Object.entries(files).map(([path, text]) => [`worker/${path}`, text])),
  );
  let held = 0;
  for (const { front } of [github, slack]) {
    front.intercept = async ({ method, path, body }, forward) => {
      if (method !== "POST" || !/comments|postMessage/.test(path)) return undefined;
      if (body.includes("unconfirmed")) await forward();
      held++;
      return never;
    };
  }
  const threads = [];
  for (const fate of fates) {
    const number = await github.newIssue();
    threads.push({
      number,
      comment: github.comment(number, `@reviewer fate-${fate}`),
      mention: await slack.mention(`fate-${fate}`),
    });
  }
  async function deliverAll() {
    for (const { comment, mention } of threads) {
      expect((await github.deliver(`${target.url}/channels/worker/github`, comment)).status).toBe(202);
      expect((await slack.deliver(`${target.url}/channels/worker/slack`, mention)).status).toBe(200);
    }
  }
  await deliverAll();
  await expect.poll(() => [held, simulator.runs.length], { timeout: 45_000 }).toEqual([4, 6]);

  for (const { front } of [github, slack]) front.reset();
  await restart("SIGKILL");
  await deliverAll();
  // A later message is answered after all that its thread was owed.
  simulator.script = (run) => run.text("Last.");
  for (const { number, mention } of threads) {
    await github.deliver(`${target.url}/channels/worker/github`, github.comment(number, "@reviewer last"));
    await slack.deliver(
      `${target.url}/channels/worker/slack`,
      await slack.mention("last", { thread_ts: mention.event.ts }),
    );
  }
  await expect.poll(() => simulator.runs.length, { timeout: 45_000 }).toBe(12);
  for (const [index, { number, mention }] of threads.entries()) {
    const replies = [index < 2 ? fates[index] : expect.stringContaining("I could not finish"), "Last."];
    await soon(async () =>
      expect([await github.replies(number), await slack.replies(mention)]).toEqual([replies, replies]),
    );
  }
  expect(simulator.runs).toHaveLength(12);
});
