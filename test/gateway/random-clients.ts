// Every message, call and result carries a mark of its own, so the marks that the model is shown can be compared
// with those of the request.
import * as fc from "fast-check";
import { expect } from "vitest";
import { DIALECTS, result, speak, TOOLS, tool, user } from "../support/dialects.ts";
import { until } from "../support/gateway.ts";

let marks = 0;
const mark = () => `«${++marks}»`;
const marksIn = (text) => text.match(/«\d+»/g) ?? [];

/** The marks in order. The results of one step may come in any order, so each run of them is sorted. */
function outline(text) {
  return marksIn(text.replace(/(?:R«\d+»[^«]*?(?=R«|$|.«))+/gs, (results) => marksIn(results).sort().join("")));
}

const shownTo = (run) =>
  outline(JSON.stringify(run.history.map(({ text, calls }) => [text, calls?.map(({ args }) => args)])));
const askedBy = (history) =>
  outline(JSON.stringify(history.map(({ text, calls }) => [text, calls?.map(({ input }) => input)])));

/** What the model had been shown when it made each mark of its own. */
const views = new Map();

async function model(run) {
  for (;;) {
    const said = mark();
    const view = shownTo(run);
    views.set(said, { view, system: /Rules\(\d*\)|Title/.exec(run.rules.join() + run.shown)[0] });
    run.text(`A${said}`);
    const calls = run.tools.length > 0 ? view.length % 3 : 0;
    if (calls === 0) return;
    await run.call(Array.from({ length: calls }, () => ({ name: "lookup", args: { q: `C${mark()}` } })));
  }
}

const ways = new Set();

/** Sends a history with whatever must come next: the results of its open calls, or else a user's message. */
async function send(chat, history, { beside = false, ...options } = {}) {
  const results = (history.at(-1)?.calls ?? []).map((call) => result(call, `R${mark()}`)).reverse();
  const request = [...history, ...results, ...(beside || results.length === 0 ? [user(`U${mark()}`)] : [])];
  return resend(chat, request, options);
}

async function resend(chat, request, options = {}) {
  const settings = { system: chat.system, tools: chat.tools, ...options };
  const reply = await chat.client.ask(request, settings);
  expect(views.get(marksIn(reply.text)[0])).toEqual({ view: askedBy(request), system: settings.system });
  ways.add(reply.way.split(":")[0]);
  return [...request, reply];
}

const replies = (history) => history.flatMap(({ role }, index) => (role === "assistant" ? [index + 1] : []));
const pick = (items, n) => items[n % items.length];

/** Each gives the chat's next history. */
const MOVES = {
  next: (chat) => send(chat, chat.history),
  steer: (chat) => send(chat, chat.history, { beside: true }),
  retry: (chat) => resend(chat, chat.history.slice(0, -1)),
  branch: (chat, n) => send(chat, chat.history.slice(0, pick(replies(chat.history), n))),
  compact: (chat, n) => send(chat, [user(`U${mark()}`), ...chat.history.slice(pick(replies(chat.history), n) - 1)]),
  edit(chat, n) {
    const index = n % chat.history.length;
    const message = chat.history[index];
    return send(chat, chat.history.with(index, { ...message, text: message.text[0] + mark() }));
  },
  async aside(chat, n) {
    await send(chat, chat.history, n % 2 ? { beside: true } : { beside: true, system: "Title", tools: undefined });
    return chat.history;
  },
  async race(chat, n) {
    return pick(await Promise.all([send(chat, chat.history), send(chat, chat.history)]), n);
  },
  reconfigure(chat, n) {
    if (n % 2) chat.system = `Rules(${n})`;
    else chat.tools = [...TOOLS, tool(`extra${n}`)];
    return send(chat, chat.history);
  },
};

const move = fc.tuple(fc.oneof(fc.constant("next"), fc.constantFrom(...Object.keys(MOVES))), fc.nat(100));
const round = fc.record({ moves: fc.tuple(move, move, move), restart: fc.nat(9).map((n) => n === 0) });

/** Checks that the model is shown exactly each request's history, and that every run is closed in the end. */
export async function playRandomClients(gate, numRuns) {
  const { sim } = gate;
  await fc.assert(
    fc.asyncProperty(fc.array(round, { minLength: 8, maxLength: 12 }), async (rounds) => {
      sim.script = model;
      const opening = [user(`U${mark()}`)];
      const chats = DIALECTS.map((dialect) => ({
        client: speak(gate, dialect),
        system: "Rules()",
        tools: TOOLS,
        history: [],
      }));
      for (const chat of chats) chat.history = await resend(chat, opening);

      for (const { moves, restart } of rounds) {
        if (restart) await gate.restart();
        await Promise.all(
          chats.map(async (chat, index) => {
            const [name, n] = moves[index];
            chat.history = await MOVES[name](chat, n);
          }),
        );
      }
      await gate.restart();
      await until(() => expect(sim.openRuns).toBe(0));
    }),
    { seed: 4, numRuns, endOnFailure: true },
  );
  expect([...ways].sort()).toEqual(["checkpoint", "live", "new", "rebuilt"]);
}
