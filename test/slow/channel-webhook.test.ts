// The webhook channel, and what every channel shares: its route, its files and its replies.
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { channelFile, SECRET, sendWebhook, soon, startFront, webhookSignature } from "../support/channels.ts";
import { caretgate, ROOT } from "../support/command.ts";
import { tree } from "../support/tree.ts";

const [{ sim, api, agent, url, dir }, receiver] = await Promise.all([useAgents(), startFront()]);
afterAll(() => receiver.close());
beforeEach(() => {
  receiver.reset();
  sim.script = (run) => run.text("Done.");
});

const open = () =>
  `${url}/channels/${agent(channelFile("webhook", { secret: `whsec_${SECRET}\n`, replyUrl: receiver.url }))}/webhook`;
const received = (count) => soon(() => expect(receiver.requests).toHaveLength(count));

test("a signed message runs once, and its outcome is posted back with a signature", async () => {
  const [address, message] = [open(), { message: "Triage this", key: "ticket-1", metadata: { ticket: 1 } }];
  const responses = await Promise.all([1, 2, 3].map(() => sendWebhook(address, message, { id: "one" })));
  expect(responses.map(({ status }) => status)).toEqual([202, 202, 202]);
  const [turn, ...repeats] = await Promise.all(responses.map((response) => response.json()));
  expect(repeats).toEqual([turn, turn]);
  await received(1);
  const [{ headers, body }] = receiver.requests;
  expect(headers["webhook-signature"]).toBe(
    webhookSignature(headers["webhook-id"], headers["webhook-timestamp"], body),
  );
  expect(JSON.parse(body)).toMatchObject({
    type: "turn.settled",
    data: { sessionId: turn.id, turnId: turn.turnId, key: "ticket-1", metadata: { ticket: 1 }, answer: "Done." },
  });
  expect(await api.session(turn)).toMatchObject({ channel: "webhook", key: "ticket-1", title: "Triage this" });
  expect(sim.runs).toHaveLength(1);
  expect((await sendWebhook(address, body)).status).toBe(400);
});

test("a bad request is refused with its cause, and tells a stranger nothing of the agents", async () => {
  const address = open();
  const broken = agent({ "channels/webhook.ts": "throw new Error('a private detail');" });
  const off = agent(channelFile("webhook", { secret: "" }));
  const message = { message: "Go" };
  const cases = [
    [fetch(address, { method: "POST" }), 401, "signature"],
    [sendWebhook(address, message, { headers: { "webhook-id": "another" } }), 401, "signature"],
    [sendWebhook(address, message, { at: Date.now() - 600_000 }), 401, "too old"],
    [sendWebhook(address, "{"), 400, "not valid JSON"],
    [sendWebhook(address, { message: " " }), 400, "message"],
    [sendWebhook(address, { message: "Go", key: "k".repeat(500) }), 400, "key"],
    [sendWebhook(address, { message: "Go", workspace: "/" }), 400, "workspace"],
    [sendWebhook(address, "x".repeat(6_000_000)), 413, "5 MiB"],
    [sendWebhook(`${address}s`, message), 404, "No channel"],
    [sendWebhook(`${url}/channels/nobody/webhook`, message), 404, "No channel"],
    [sendWebhook(`${url}/channels/${broken}/webhook`, message), 503, "cannot be loaded"],
    [sendWebhook(`${url}/channels/${off}/webhook`, message), 503, "is off"],
  ] as const;
  for (const [sent, status, cause] of cases) {
    const [response, text] = [await sent, await (await sent).text()];
    expect({ status: response.status, text }).toEqual({ status, text: expect.stringContaining(cause) });
    expect(text).not.toMatch(/plain|private/);
  }
  const revision = { head: "a".repeat(40), base: "b".repeat(40) };
  await expect(api.start("plain", "Go", { revision })).rejects.toThrow("400");
  expect(sim.runs).toEqual([]);
});

test("a session's replies keep their order and their ids through an outage, and one that is refused for good is dropped", async () => {
  const statuses = [500, 410];
  receiver.intercept = () => new Response("", { status: statuses.shift() ?? 200 });
  const address = open();
  for (const n of [1, 2]) await sendWebhook(address, { message: `Go ${n}`, key: "k", metadata: { n } });
  await received(3);
  expect(receiver.requests.map(({ body }) => JSON.parse(body).data.metadata.n)).toEqual([1, 1, 2]);
  expect(new Set(receiver.requests.map(({ headers }) => headers["webhook-id"])).size).toBe(2);
});

test("a channel of one's own keeps its state through a handler's failure", async () => {
  const name = agent({
    "channels/own.ts": `import { defineChannel } from "caretgate/channels";
      export default defineChannel<string>({
        async receive(request, inbox) {
          if (request.headers.get("x-token") !== "t") return new Response("No", { status: 401 });
          await inbox.send({ id: "1", sender: { id: "pager", type: "service" }, text: await request.text() });
        },
        on: {
          "turn.started": async () => "started",
          async "turn.settled"(_event, { state, text, isRetry }) {
            if (!isRetry) throw new Error("down");
            await fetch("${receiver.url}", { method: "POST", body: state + " " + text });
          },
        },
      });`,
  });
  const post = (headers) => fetch(`${url}/channels/${name}/own`, { method: "POST", headers, body: "Not JSON" });
  expect([(await post({})).status, (await post({ "x-token": "t" })).status]).toEqual([401, 202]);
  await received(1);
  expect(receiver.requests[0].body).toBe("started Done.");
});

test("a tool that is called directly in a channel's session is not reported to its thread", async () => {
  const channel = channelFile("webhook", { secret: SECRET, replyUrl: receiver.url });
  const address = `${url}/channels/${agent({ ...channel, "tools/note.ts": toolFile(NOTE) })}/webhook`;
  const send = async () => (await sendWebhook(address, { message: "Go", key: "one" })).json();
  const first = await send();
  await received(1);
  await api.post(`/v1/sessions/${first.id}/tools/note`, { text: "aside" });
  const second = await send();
  await received(2);
  expect(receiver.requests.map(({ body }) => JSON.parse(body).data.turnId)).toEqual([first.turnId, second.turnId]);
});

test("the examples complete a turn as they are, and the reviewer's Git obeys no folder of a pull request", async () => {
  cpSync(join(ROOT, "examples/agents"), dir, { recursive: true });
  const turns = await Promise.all(["reviewer", "slack-helper"].map((name) => api.start(name, "Hi", { wait: true })));
  expect(turns).toMatchObject([{ answer: "Done." }, { answer: "Done." }]);

  const config = "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = touch ran\n";
  const files = { HEAD: "ref: refs/heads/main\n", "objects/keep": "", "refs/keep": "", config };
  const folder = tree(files, join((await api.session(turns[0])).workspace, "nested"));
  sim.script = async (run) => {
    const { text } = await run.builtin("shell", { command: "git diff", workingDirectory: folder });
    await run.text(text);
  };
  expect((await api.send(turns[0], "Review", { wait: true })).answer).toMatch(/not a git repository/i);
  expect(existsSync(join(folder, "ran"))).toBe(false);
});

test("check names each mistake in a channel, and passes the examples without their secrets", async () => {
  const dir = tree({
    "instructions.md": "Help.",
    ...channelFile("webhook", { secret: "not base64!", replyURL: "x" }),
    ...channelFile("slack", { botToken: "", signingSecret: "s", approvers: ["@me"] }),
    ...channelFile("github", { webhookSecret: "s", mention: "@a", appId: 1, privateKey: "key.pem" }),
    "channels/own.ts": "export default { on: { 'turn.setled': async () => {} } };",
    "subagents/inner/instructions.md": "Help.",
    "subagents/inner/channels/a.ts": "export default {};",
  });
  const [mistaken, examples] = await Promise.all([
    caretgate(["check", dir]),
    caretgate(["check", join(ROOT, "examples/agents")]),
  ]);
  for (const mistake of [
    "must be base64",
    "Did you mean replyUrl?",
    "who may start a turn",
    "must be a member id",
    ".pem file",
    "Did you mean turn.settled?",
    "has no channels",
  ])
    expect(mistaken.stderr).toContain(mistake);
  expect(examples).toMatchObject({ exitCode: 0, stderr: "" });
  expect(examples.stdout).toContain("github.ts: is off, because webhookSecret and token are not set.");
  expect(examples.stdout).toMatch(/slack-helper: ok .*channels: slack/);
});
