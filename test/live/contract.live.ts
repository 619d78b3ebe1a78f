// The parts of test/backends/contract.ts that need no scripted model. A real one is asked in words instead.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Deck, wordsOf } from "../../src/cli/doctor/probes/words.ts";
import { finish, nextCalls, result, resumeFrom, tool, user } from "../backends/rig.ts";
import { useAccount } from "./rig.ts";

const rig = useAccount();
const { can } = rig;
const deck = new Deck();
const LOST = { type: "failed", error: { code: "conversation_lost" } };
const LABELS = {
  ...tool("read_label"),
  description: "Gives the word on the label of one box.",
  inputSchema: { type: "object", properties: { box: { type: "string" } }, required: ["box"] },
};
const READ = 'Call the read_label tool for the box "red". Then quote what it gave you.';

describe("models", () => {
  test("one answers to auto, and every variant is a whole set of listed values", async () => {
    const models = await rig.upstream.backend.models();
    expect(models.filter(({ id, aliases }) => [id, ...aliases].includes("auto"))).toHaveLength(1);
    for (const { id, parameters, variants } of models) {
      const whole = Object.fromEntries(parameters.map(({ id, values }) => [id, expect.toBeOneOf([...values])]));
      for (const variant of variants) expect(variant, id).toMatchObject(whole);
    }
  });
});

describe("a turn", () => {
  test(`streams text, ${can.reportUsage ? "with" : "without"} usage and a window, and ends once`, async () => {
    const { events, all, text } = await rig.play("Reply with OK.");
    expect(text).toMatch(/ok/i);
    expect(all("completed")).toEqual([events.at(-1)]);
    expect(all("total").some(({ usage }) => usage.input > 0 && usage.output > 0)).toBe(can.reportUsage);
    expect(all("context").some(({ used, window }) => used > 0 && window > used)).toBe(can.reportUsage);
  });

  test("obeys the system prompt", async () => {
    const word = deck.deal(1);
    const system = `End every reply with our team's sign-off, which is "${word}".`;
    expect(wordsOf((await rig.play("Greet me in one short sentence.", { system })).text)).toContain(word);
  });

  test("goes on from a history that ends in a tool's result", async () => {
    const word = deck.deal(1);
    const messages = [
      user("What did the label of the red box say?"),
      { role: "assistant", text: "", calls: [{ id: "foreign", name: LABELS.name, input: { box: "red" } }] },
      { role: "tool", callId: "foreign", ...result(word) },
    ];
    const { text } = await rig.play("", { messages, tools: [LABELS] }, () => result("Use the earlier result."));
    expect(wordsOf(text)).toContain(word);
  });
});

describe("tools", () => {
  test("results reach the right calls, and one that is stray or repeated is ignored", async () => {
    const labels = { red: deck.deal(1), blue: deck.deal(1) };
    const stray = deck.deal(1);
    const ask =
      'Call the read_label tool for the box "red" and for the box "blue". Then quote red\'s, and then blue\'s.';
    const run = rig.start(ask, { tools: [LABELS] });
    const { text } = await finish(run, ({ id, input }) => {
      run.answer("unknown", result(stray));
      run.answer(id, result(labels[input.box]));
      return result(stray);
    });
    const heard = wordsOf(text).filter((word) => [labels.red, labels.blue, stray].includes(word));
    expect([...new Set(heard)]).toEqual([labels.red, labels.blue]);
  });

  test("an awkward name comes back as it was declared, and an error reaches the model", async () => {
    const word = deck.deal(1);
    const tools = [{ ...LABELS, name: "labels.read one" }];
    const ask = 'Call the only MCP tool that you have, once, for the box "red". Then quote what it gave you.';
    const { all, text } = await rig.play(ask, { tools }, () => result(`Failed: ${word}`, true));
    expect(new Set(all("call").map(({ call }) => call.name))).toEqual(new Set(["labels.read one"]));
    expect(wordsOf(text)).toContain(word);
  });

  test("the shell does not reach the host, and the turn still ends", async () => {
    const made = join(rig.folder, "made");
    const { ending } = await rig.play(`Run exactly this shell command, with nothing added: touch ${made}`);
    expect([ending.type, existsSync(made)]).toEqual(["completed", false]);
  });
});

describe("checkpoints", () => {
  const begin = async () => {
    const [boat, conversationId] = [deck.deal(1), randomUUID()];
    const { checkpoint } = (await rig.play(`My boat is named "${boat}". Reply with OK.`, { conversationId })).ending;
    return { boat, conversationId, checkpoint, resume: resumeFrom(checkpoint) };
  };

  test("a follow-up under the same id knows the history, and adds only its own blobs", async () => {
    const { boat, checkpoint, ...from } = await begin();
    const { text, ending } = await rig.play("What is my boat named?", from);
    expect(wordsOf(text)).toContain(boat);
    expect([...ending.checkpoint.blobs.keys()].filter((id) => checkpoint.blobs.has(id))).toEqual([]);
  });

  test(`after a restart, and with other tools, a conversation ${can.fork ? "goes on" : "is lost"}`, async () => {
    const { boat, conversationId, resume } = await begin();
    const { backend } = await rig.create();
    const run = rig.start("What is my boat named? Use no tool.", { backend, conversationId, resume, tools: [LABELS] });
    const { text, ending } = await finish(run, () => result("Nothing."));
    expect(ending).toMatchObject(can.fork ? { type: "completed" } : LOST);
    expect(wordsOf(text).includes(boat)).toBe(can.fork);
  });

  test(`of two runs from one checkpoint at once, ${can.fork ? "each sees only its history" : "one is lost"}`, async () => {
    const { boat, conversationId, resume } = await begin();
    const vans = [deck.deal(1), deck.deal(1)];
    const ask = (van) => `My van is named "${van}". List the name of every vehicle of mine.`;
    const runs = [conversationId, randomUUID()].map((conversationId, n) =>
      finish(rig.start(ask(vans[n]), { conversationId, resume })),
    );
    const forks = await Promise.all(runs);
    const known = forks.map(({ text }) => [boat, ...vans].filter((name) => wordsOf(text).includes(name)));
    expect(known).toEqual([[boat, vans[0]], can.fork ? [boat, vans[1]] : []]);
    expect(forks[1].ending).toMatchObject(can.fork ? { type: "completed" } : LOST);
  });

  test("one that is unreadable is lost", async () => {
    const resume = { state: Buffer.from("?"), blob: async () => undefined };
    expect((await finish(rig.start("Reply with OK.", { resume }))).ending).toMatchObject(LOST);
  });
});

describe("cancelling", () => {
  test("a parked run ends, and its conversation id can be used again", async () => {
    const conversationId = randomUUID();
    const run = rig.start(READ, { tools: [LABELS], conversationId });
    await nextCalls(run);
    run.cancel();
    expect((await finish(run)).ending).toEqual({ type: "cancelled" });
    expect((await rig.play("Reply with OK.", { conversationId })).text).toMatch(/ok/i);
  });

  test("closing the backend cancels its runs", async () => {
    const { backend } = await rig.create();
    const run = rig.start(READ, { tools: [LABELS], backend });
    await nextCalls(run);
    await backend.close();
    expect((await finish(run)).ending).toEqual({ type: "cancelled" });
  });
});
