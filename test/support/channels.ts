// GitHub, Slack and a webhook's receiver on loopback, and what each of them sends.
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { createEmulator } from "emulate";
import { vi } from "vitest";

export const SECRET = Buffer.from("a secret of the test").toString("base64");
export const REPOSITORY = "Codertocat/Hello-World";

/** Waits as long as the sessions client does for a turn. */
export const soon = (check) => vi.waitFor(check, { timeout: 45_000, interval: 50 });

/** The files of an agent's one channel. */
export const channelFile = (kind, options) => ({
  [`channels/${kind}.ts`]: `import { ${kind}Channel } from "caretgate/channels";
    export default ${kind}Channel(${JSON.stringify(options)});`,
});

/**
 * A server that records requests and passes them to `upstream`, or answers 204. `intercept` can answer in its place, or
 * never, before or after it calls `forward`.
 */
export async function startFront(upstream = undefined) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    const request = { method, path, headers, body: await text(incoming), at: Date.now() };
    front.requests.push(request);
    const passed = { authorization: headers.authorization, "content-type": headers["content-type"] ?? "" };
    const forward = async () =>
      upstream
        ? fetch(upstream + path, { method, headers: passed, body: request.body || undefined })
        : new Response(null, { status: 204 });
    const response = (await front.intercept(request, forward)) ?? (await forward().catch(() => undefined));
    if (!response) return void outgoing.destroy();
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const front = {
    server,
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [],
    intercept: (_request, _forward): Promise<Response | undefined> | Response | undefined => undefined,
    reset() {
      front.requests.length = 0;
      front.intercept = () => undefined;
    },
    async close() {
      server.closeAllConnections();
      server.close();
    },
  };
  return front;
}

async function startService(service, seed) {
  const emulator = await createEmulator({ service, port: 0, hostname: "127.0.0.1", seed });
  const origin = `http://127.0.0.1:${new URL(emulator.url).port}`;
  const front = await startFront(origin);
  const api = async (token, path, body = undefined, method = body ? "POST" : "GET") => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(origin + path, { method, headers, body: body && JSON.stringify(body) });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return JSON.parse((await response.text()) || "null");
  };
  return { emulator, front, api, close: () => Promise.all([front.close(), emulator.close()]).then(() => {}) };
}

/** Signs as the Standard Webhooks specification says, without the library that the channel uses. */
export function webhookSignature(id, timestamp, body) {
  return `v1,${createHmac("sha256", Buffer.from(SECRET, "base64")).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
}

export function sendWebhook(url, payload, { id = randomUUID() as string, at = Date.now(), headers = {} } = {}) {
  const [body, timestamp] = [
    typeof payload === "string" ? payload : JSON.stringify(payload),
    `${Math.floor(at / 1000)}`,
  ];
  const signed = {
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": webhookSignature(id, timestamp, body),
  };
  return fetch(url, { method: "POST", headers: { ...signed, ...headers }, body });
}

/** `Codertocat` owns the repository, `writer` can push to it, `reader` can read it, and `stranger` has no part in it. */
export async function startGithub() {
  const [owner, name] = REPOSITORY.split("/");
  const { emulator, front, api, close } = await startService("github", {
    tokens: { owner: { login: owner }, "bot-token": { login: "writer" } },
    github: {
      users: [owner, "writer", "reader", "stranger"].map((login) => ({ login })),
      repos: [{ owner, name }],
      apps: [
        {
          app_id: 7,
          slug: "reviewer",
          name: "Reviewer",
          permissions: { issues: "write", pull_requests: "write", contents: "read", metadata: "read" },
          installations: [{ installation_id: 70, account: owner }],
        },
      ],
    },
  });
  const repo = (path, ...rest) => api("owner", `/repos/${REPOSITORY}${path}`, ...rest);
  await repo("/collaborators/writer", { permission: "push" }, "PUT");
  await repo("/collaborators/reader", { permission: "pull" }, "PUT");
  const examples = createRequire(import.meta.url)("@octokit/webhooks-examples");
  let count = 0;

  /** A payload that GitHub really sent, moved to another thread and given other words. */
  function event(name, action, number, { body = undefined, sender = owner } = {}) {
    const payload = structuredClone(
      examples.find((kind) => kind.name === name).examples.find((one) => one.action === action),
    );
    (payload.issue ?? payload.pull_request).number = number;
    payload.sender.login = sender;
    if (body) Object.assign(payload.comment ?? payload.review, { body, id: ++count });
    return { name, payload };
  }

  return {
    front,
    close,
    examples,
    event,
    options: { webhookSecret: SECRET, token: "bot-token", mention: "@reviewer", baseUrl: front.url },
    privateKey: emulator.generatedSecrets[0].value,
    newIssue: async () => (await repo("/issues", { title: "An issue" })).number,
    newPull: async () => (await repo("/pulls", { title: "A change", head: `change-${++count}`, base: "main" })).number,
    comment: (number, body, sender = owner) => event("issue_comment", "created", number, { body, sender }),
    comments: (number) => repo(`/issues/${number}/comments`),
    /** The comments' words, without their hidden first lines. */
    replies: async (number) => (await repo(`/issues/${number}/comments`)).map(({ body }) => body.replace(/.*\n/, "")),
    deliver(url, { name, payload }, { secret = SECRET, asForm = false } = {}) {
      const body = asForm ? String(new URLSearchParams({ payload: JSON.stringify(payload) })) : JSON.stringify(payload);
      const headers = {
        "content-type": asForm ? "application/x-www-form-urlencoded" : "application/json",
        "x-github-event": name,
        "x-github-delivery": randomUUID(),
        "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
      };
      return fetch(url, { method: "POST", headers, body });
    },
  };
}

/** `asker` may start turns, `approver` may also decide, and `other` may do neither. */
export async function startSlack() {
  const names = ["bot", "asker", "approver", "other"];
  const { front, api, close } = await startService("slack", {
    slack: {
      users: names.map((name) => ({ name })),
      channels: [{ name: "help" }],
      tokens: names.map((user) => ({ token: `xoxb-${user}`, user })),
    },
  });
  const call = async (user, method, args = {}) => {
    const answer = await api(`xoxb-${user}`, `/api/${method}`, args);
    if (!answer.ok) throw new Error(`${method}: ${answer.error}`);
    return answer;
  };
  const ids: Record<string, string> = {};
  for (const name of names) ids[name] = (await call(name, "auth.test")).user_id;
  const { team_id } = await call("bot", "auth.test");
  const help = (await call("bot", "conversations.list")).channels.find(({ name }) => name === "help").id;

  /** Posts a message, and gives the event that the Events API has for it. */
  async function say(user, channel, text, more) {
    const { message } = await call(user, "chat.postMessage", { channel, text, thread_ts: more.thread_ts });
    return {
      type: "event_callback",
      team_id,
      api_app_id: "A0123",
      event_id: `Ev${randomUUID()}`,
      event_time: Math.floor(Date.now() / 1000),
      authorizations: [{ team_id, user_id: ids.bot, is_bot: true, is_enterprise_install: false }],
      event: { ...message, channel, team: team_id, event_ts: message.ts, ...more },
    };
  }
  /** The bot's messages in the thread of an event. */
  async function messages({ event }) {
    const thread = await call("bot", "conversations.replies", {
      channel: event.channel,
      ts: event.thread_ts ?? event.ts,
    });
    return thread.messages.filter(({ user }) => user === ids.bot);
  }

  return {
    front,
    close,
    ids,
    messages,
    options: {
      botToken: "xoxb-bot",
      signingSecret: SECRET,
      users: [ids.asker, ids.approver],
      approvers: [ids.approver],
      apiUrl: `${front.url}/api`,
    },
    mention: (text, { user = "asker", ...more } = {} as Record<string, unknown>) =>
      say(user, help, `<@${ids.bot}> ${text}`, { type: "app_mention", ...more }),
    async direct(text) {
      const { channel } = await call("asker", "conversations.open", { users: ids.bot });
      return say("asker", channel.id, text, { channel_type: "im" });
    },
    replies: async (event) =>
      (await messages(event)).map(({ blocks, text }) => (blocks[0].type === "markdown" ? blocks[0].text : text)),
    click: (user, message, action) => ({
      type: "block_actions",
      user: { id: ids[user], team_id },
      channel: { id: help },
      message,
      actions: [message.blocks.at(-1).elements.find(({ action_id }) => action_id === action)],
    }),
    deliver(url, payload, { secret = SECRET, at = Date.now() } = {}) {
      const json = JSON.stringify(payload);
      const body = payload.type === "block_actions" ? String(new URLSearchParams({ payload: json })) : json;
      const timestamp = `${Math.floor(at / 1000)}`;
      const signature = `v0=${createHmac("sha256", secret).update(`v0:${timestamp}:${body}`).digest("hex")}`;
      const headers = { "x-slack-request-timestamp": timestamp, "x-slack-signature": signature };
      return fetch(url, { method: "POST", headers, body });
    },
  };
}
