// Gateway processes on one PostgreSQL database, all behind a channel's address.
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { channelFile, SECRET, sendWebhook, startFront } from "../support/channels.ts";
import { serve } from "../support/command.ts";
import { tree } from "../support/tree.ts";
import { usePostgres } from "./postgres.ts";

const postgres = await usePostgres();

test("a redelivery to another node runs nothing, and that node sends the reply that a dead one owed", async () => {
  const [receiver, sim] = await Promise.all([startFront(), startSimulator({ script: (run) => run.text("Done.") })]);
  onTestFinished(() => Promise.all([receiver.close(), sim.close()]).then(() => {}));
  const files = channelFile("webhook", { secret: SECRET, replyUrl: receiver.url });
  const env = {
    CURSOR_BACKEND_URL: sim.url,
    CURSOR_API_KEY: "cursor-key",
    CARETGATE_AGENTS: tree({
      "worker/instructions.md": "Work.",
      "worker/channels/hook.ts": files["channels/webhook.ts"],
    }),
  };
  const url = await postgres.newDatabase();
  async function startNode() {
    const { child, baseUrl } = await serve(["--database-url", url], env);
    const address = new URL("/channels/worker/hook", baseUrl);
    return { child, send: async (id) => (await sendWebhook(address, { message: id, key: "k" }, { id })).json() };
  }
  const answered = () =>
    expect.poll(() => receiver.requests.map(({ body }) => JSON.parse(body).data.turnId), { timeout: 45_000 });

  // The others start late, so that it is this node which has the reply.
  const a = await startNode();
  receiver.intercept = () => new Promise(() => {});
  const first = await a.send("first");
  await answered().toEqual([first.turnId]);
  receiver.intercept = () => undefined;
  const [b, c] = await Promise.all([startNode(), startNode()]);
  expect(await b.send("first")).toEqual(first);
  a.child.kill("SIGKILL");

  const [second, again] = await Promise.all([b.send("second"), c.send("second")]);
  expect(again).toEqual(second);
  const third = await c.send("third");
  await answered().toEqual([first.turnId, first.turnId, second.turnId, third.turnId]);
  expect(receiver.requests[1].headers["webhook-id"]).toBe(receiver.requests[0].headers["webhook-id"]);
  expect(sim.runs).toHaveLength(3);
});
