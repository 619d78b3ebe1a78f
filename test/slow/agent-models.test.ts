// `model: "agent/NAME"`, through the vendors' own libraries.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { beforeEach, describe, expect, test } from "vitest";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { caretgate } from "../support/command.ts";
import { DIALECTS, speak, TOOLS, user } from "../support/dialects.ts";
import { PNG, PNG_URL, until } from "../support/gateway.ts";
import { connect } from "../support/socket.ts";

const hosted = await useAgents({
  agents: {
    "scribe/instructions.md": "Take notes.",
    "scribe/agent.ts": 'export default { model: "sim-plain", askUser: true };',
    "scribe/tools/note.ts": toolFile(NOTE),
    "scribe/tools/publish.ts": toolFile(NOTE, "needsApproval: true,"),
  },
});
const { sim, api, url } = hosted;
const model = "agent/scribe";
const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: "gateway-key", maxRetries: 0 });
const gate = { openai, anthropic: new Anthropic({ baseURL: url, apiKey: "gateway-key", maxRetries: 0 }) };

const said = (content) => ({ role: "user", content });
const sessionIds = async () => (await api.get("/v1/sessions")).sessions.map(({ id }) => id);
const notesOf = async (id) => readFileSync(join((await api.session({ id })).workspace, "notes.txt"), "utf8");

async function chat(messages, more = {}, options = {}) {
  const { data, response } = await openai.chat.completions.create({ model, messages, ...more }, options).withResponse();
  const { content, reasoning_content: reasoning } = data.choices[0].message;
  const { headers } = response;
  return { content, reasoning, headers, id: headers.get("x-caretgate-session"), echo: { role: "assistant", content } };
}

/** Notes each message with a tool, between two pieces of text. */
async function takeNote(run) {
  const text = run.prompt.text.match(/say \w+/g)?.at(-1) ?? "nothing";
  await run.text("One moment.");
  await run.call([{ name: "note", args: { text } }]);
  await run.text(`Noted ${text}.`);
}

/** A first turn that goes on once `release` is called. */
function holdAfterNote() {
  const { promise, resolve: release } = Promise.withResolvers();
  sim.script = async (run) => {
    sim.script = takeNote;
    await run.call([{ name: "note", args: { text: "once" } }]);
    await run.text("Half");
    await Promise.race([promise, run.closed]);
    await run.text(" done.");
  };
  return release;
}

/** Starts a stream, and leaves it at its first text. Gives the session's id. */
async function leave(messages) {
  const { data, response } = await openai.chat.completions.create({ model, messages, stream: true }).withResponse();
  for await (const chunk of data) if (chunk.choices[0].delta.content) break;
  return response.headers.get("x-caretgate-session");
}

beforeEach(async () => {
  for (const id of await sessionIds()) await api.delete(`/v1/sessions/${id}`);
  sim.script = takeNote;
});

describe("a talk stays in one session", () => {
  test.for(DIALECTS)("in $name, streamed and not, whatever prompt and tools the client has", async (dialect) => {
    const { ask, stream } = speak(gate, dialect);
    const history = [user("say one", PNG_URL)];
    history.push(await stream(history, { model, system: "It is noon.", tools: TOOLS }), user("say two"));
    // As clients do, to save tokens.
    history[0] = user("say one");
    history.push(await ask(history, { model, system: "It is one o'clock." }), user("say three"));
    expect(history[3].text).toBe("One moment.\n\nNoted say two.");
    expect(await ask(history, { model })).toMatchObject({ text: "One moment.\n\nNoted say three.", calls: [] });

    const [id, ...others] = await sessionIds();
    expect([await notesOf(id), others]).toEqual(["say one\nsay two\nsay three\n", []]);
    expect(sim.runs[0].prompt).toMatchObject({ text: expect.stringContaining("say one"), images: [{ data: PNG }] });
    expect(sim.runs[0].tools.map(({ name }) => name)).not.toContain("lookup");
    expect(sim.runs[0].shown).not.toContain("noon");
  });

  test("by previous_response_id, by echoed output, and on a WebSocket", async () => {
    const first = await openai.responses.stream({ model, input: "say one" }).finalResponse();
    const second = await openai.responses.create({ model, input: "say two", previous_response_id: first.id });
    const { ask } = await connect(url, { authorization: "Bearer gateway-key" });
    const input = [said("say one"), ...first.output, said("say two"), ...second.output, said("say three")];
    const third = await ask({ model, input });
    await ask({ model, input: "say four", previous_response_id: third.id });
    expect(await Promise.all((await sessionIds()).map(notesOf))).toEqual(["say one\nsay two\nsay three\nsay four\n"]);
  });

  test.for([
    (reply) => `<think>${reply.reasoning}</think>\n${reply.content}`,
    (reply) => `<details type="reasoning" done="true">${reply.reasoning}</details>\n${reply.content}`,
    (reply) => ` ${reply.content.replaceAll("\n", "\r\n")}\n`,
  ])("when the client echoes the reply in a form of its own (%#)", async (echo) => {
    const first = await chat([said("say one")]);
    expect(first.reasoning).toBe('→ note {"text":"say one"}\n\n← noted');
    expect((await chat([said("say one"), { role: "assistant", content: echo(first) }, said("say two")])).id).toBe(
      first.id,
    );
  });
});

test("an edit or a regenerate starts another session with the history, and the first can still go on", async () => {
  const first = await chat([said("say one")]);
  const past = [said("say one"), first.echo];
  const second = await chat([...past, said("say two")]);
  const edited = await chat([...past, said("say else")]);
  expect(sim.runs.at(-1).shown).toMatch(/Noted say one.*say else/s);
  const again = await chat([...past, said("say two")]);
  const reworded = await chat([...past, said("say else"), { role: "assistant", content: "No." }, said("say more")]);
  expect(second.id).toBe(first.id);
  expect(new Set([first.id, edited.id, again.id, reworded.id]).size).toBe(4);
  expect((await chat([...past, said("say else"), edited.echo, said("say on")])).id).toBe(edited.id);
  expect((await chat([...past, said("say two"), again.echo, said("say on")])).id).toBe(again.id);
  expect((await chat([...past, said("say two"), second.echo, said("say on")])).id).toBe(first.id);
});

test("a retry joins the turn that is under way, and nothing runs twice", async () => {
  const release = holdAfterNote();
  const id = await leave([said("Go")]);
  const stream = await openai.chat.completions.create({ model, messages: [said("Go")], stream: true });
  release();
  const text = (await Array.fromAsync(stream)).map(({ choices }) => choices[0]?.delta.content ?? "").join("");
  expect([text, await sessionIds(), await notesOf(id), sim.runs.length]).toEqual(["Half done.", [id], "once\n", 1]);
});

test("a chat that began alike does not take over one whose reply is being written", async () => {
  const first = await chat([said("say one")]);
  const release = holdAfterNote();
  const other = chat([said("say one")]);
  await until(() => expect(sim.runs).toHaveLength(2));
  const past = [said("say one"), first.echo];
  expect((await chat([...past, said("say two")])).id).toBe(first.id);
  const edited = await chat([...past, said("say else")]);
  release();
  expect((await other).content).toBe("Half done.");
  expect((await other).id).not.toBe(edited.id);
});

test("two copies of a request at once share a turn", async () => {
  const [one, two] = await Promise.all([chat([said("say one")]), chat([said("say one")])]);
  expect([two.id, two.content, sim.runs.length]).toEqual([one.id, one.content, 1]);
});

test("a turn whose client has stopped is interrupted, and the chat goes on from the part that it kept", async () => {
  holdAfterNote();
  const id = await leave([said("Go")]);
  await until(async () => expect((await api.events({ id })).at(-1).outcome).toBe("cancelled"));
  const next = await chat([said("Go"), { role: "assistant", content: "Ha" }, said("say two")]);
  expect([next.id, await notesOf(id)]).toEqual([id, "once\nsay two\n"]);
});

test("a failed turn is an error, and a retry or another message stays in its session", async () => {
  const first = await chat([said("say one")]);
  const history = [said("say one"), first.echo, said("say two")];
  sim.script = (run) => run.fail("invalid_argument", "Not today.");
  await expect(chat(history)).rejects.toThrow("Not today.");
  await expect(chat(history)).rejects.toThrow("Not today.");
  sim.script = takeNote;
  expect(await chat([...history, said("say three")])).toMatchObject({ id: first.id });
  expect(await sessionIds()).toEqual([first.id]);
});

test("a message that is refused leaves the chat where it was", async () => {
  const first = await chat([said("say one")]);
  const past = [said("say one"), first.echo];
  const broken = said([{ type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } }]);
  await expect(chat([...past, broken])).rejects.toThrow(/400 messages\[2\].*not a PNG/);
  await expect(chat(past)).rejects.toThrow(/400 .*ends with a message from the user/);
  expect((await chat([...past, said("say two")])).id).toBe(first.id);
});

test("an approval ends the reply with a link, and the next message picks up the result", async () => {
  sim.script = async (run) => {
    sim.script = (next) => next.text(`You said ${next.prompt.text}.`);
    await run.call([{ name: "publish", args: { text: "news" } }]);
    await run.text("Published.");
  };
  const history = [said("Publish")];
  const asked = await chat(history);
  expect(asked.content).toMatch(`\`publish\`. Allow or deny it at <${url}/console/#/sessions/${asked.id}>`);
  expect(await chat(history)).toMatchObject({ id: asked.id, content: asked.content });

  history.push(asked.echo, said("well"));
  const early = await chat(history);
  expect(early.content).toBe(asked.content);
  await api.decide(await api.approval(asked), "allow");
  const done = await chat([...history, early.echo, said("done")]);
  expect(done).toMatchObject({ id: asked.id, content: "Published.\n\nYou said well.\n\nYou said done." });
  expect(await notesOf(asked.id)).toBe("news\n");
});

test("a question ends the reply, and the next message is its answer", async () => {
  sim.script = async (run) => {
    const [{ text }] = await run.call([{ name: "ask_user", args: { question: "Where?", options: ["Here", "There"] } }]);
    await run.text(`Going: ${text}`);
  };
  const asked = await chat([said("Go")]);
  expect(asked.content).toBe("Where?\n- Here\n- There");
  expect((await chat([said("Go"), asked.echo, said("There")])).content).toMatch(/^Going: .*There/s);
  expect(sim.runs).toHaveLength(1);
});

test("a message is no answer to a question that the chat has not been shown", async () => {
  sim.script = async (run) => {
    sim.script = (next) => next.text(`You said ${next.prompt.text}.`);
    await run.call([{ name: "publish", args: { text: "news" } }]);
    const [{ text }] = await run.call([{ name: "ask_user", args: { question: "Delete the draft?" } }]);
    await run.text(`The answer is ${text}.`);
  };
  const paused = await chat([said("Publish")]);
  await api.decide(await api.approval(paused), "allow");
  await until(async () => expect((await api.get("/v1/questions")).questions).toHaveLength(1));
  const history = [said("Publish"), paused.echo, said("yes")];
  const asked = await chat(history);
  expect(asked.content).toBe("Delete the draft?");
  expect((await chat([...history, asked.echo, said("no")])).content).toBe("The answer is no.\n\nYou said yes.");
});

test("a request for a title goes to the agent's model, without tools or a session", async () => {
  sim.script = (run) => run.text(`${run.model.id} ${run.tools.length}`);
  const title = await chat([said("Generate a title for this conversation:\n"), said("Delete my files")]);
  expect([title.content, await sessionIds()]).toEqual(["sim-plain 0", []]);
});

test("with a response format, the text is the JSON alone", async () => {
  sim.script = async (run) => {
    await run.text("Let me see.");
    await run.call([{ name: "note", args: { text: "x" } }]);
    await run.text('{ "count": 1 }');
  };
  const reply = await chat([said("Count")], { response_format: { type: "json_object" }, stop: "1", temperature: 0 });
  expect(reply.content).toBe('{"count":1}');
  expect(reply.headers.get("x-caretgate-ignored")).toBe("temperature, stop");
});

test("the ledger has a turn's steps, and nothing for the request", async () => {
  const rows = async () => (await api.get("/console/api/requests?limit=500")).requests;
  const before = new Set((await rows()).map(({ id }) => id));
  const { id } = await chat([said("say one")]);
  const added = (await rows()).filter((row) => !before.has(row.id));
  expect(added.map((row) => row.conversation)).toEqual([id, id]);
});

test("a named key is shown, and reaches, only the agents that it was granted, and a turn is one request", async () => {
  const args = ["keys", "add", "app", "--agents", "scribe", "--rate-limit", "1", "--data-dir", hosted.dataDir];
  const apiKey = /cg-\S+/.exec((await caretgate(args)).stdout)[0];
  const agentsOf = async (client) => (await client.models.list()).data.flatMap(({ id }) => /^agent\/.*/.exec(id) ?? []);
  const app = openai.withOptions({ apiKey });
  expect([await agentsOf(openai), await agentsOf(app)]).toEqual([["agent/plain", model], [model]]);
  expect(await app.models.retrieve(model)).toMatchObject({ id: model, context_window: expect.any(Number) });
  await expect(app.models.retrieve("agent/plain")).rejects.toThrow(/403/);

  const ask = (client, model) => client.chat.completions.create({ model, messages: [said("say one")] });
  await expect(ask(app, "agent/plain")).rejects.toThrow(/403 .*not been granted/);
  await expect(ask(openai, "agent/nobody")).rejects.toThrow(/no agent "nobody"\. You may use agent\/plain/);
  expect((await ask(app, "agent/Scribe")).choices[0].message.content).toMatch("Noted say one.");
});
