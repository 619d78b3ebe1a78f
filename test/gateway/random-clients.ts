// Every message, call and result carries a mark of its own, so the marks that the model is shown can be compared
// with those of the request.
import * as fc from "fast-check";
import { expect } from "vitest";
import { DIALECTS, result, speak, TOOLS, tool, user } from "../support/dialects.ts";
import { until } from "../support/gateway.ts";
import { ID_HABITS, withIds, withThinking } from "../support/habits.ts";
import { isLoading } from "../support/long-history.ts";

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

/** How many calls the model makes, by the length of what it sees. From any length, these lead to an answer. */
const CALLS = [1, 2, 0, 1, 0, 2, 0];

async function model(run) {
  run.window = 1_000_000;
  if (isLoading(run)) return run.text("OK");
  for (;;) {
    const said = mark();
    const view = shownTo(run);
    views.set(said, {
      view,
      system: /Rules\(\d*\)|Title/.exec(run.rules.join() + run.shown)[0],
      reminders: run.shown.match(/¤\d+¤/g) ?? [],
    });
    run.text(`A${said}`);
    const calls = run.tools.length > 0 ? CALLS[view.length % CALLS.length] : 0;
    if (calls === 0) return;
    const queries = Array.from({ length: calls }, () => `C${mark()}`);
    const results = await run.call(queries.map((q) => ({ name: "lookup", args: { q } })));
    for (const [index, { text }] of results.entries()) expect(text).toContain(answering(queries[index]));
  }
}

const ways = new Set();
const answering = (query) => ` for ${/\d+/.exec(query)}.`;
const remindersIn = (history) => history.flatMap(({ reminder }) => reminder ?? []);

/** Sends a history with whatever must come next: the results of its open calls, or else a user's message. */
async function send(chat, history, { beside = false, padding = "", ...options } = {}) {
  const results = (history.at(-1)?.calls ?? []).map((call) =>
    result(call, `R${mark()}${answering(call.input.q)}${padding}`),
  );
  const next = beside || results.length === 0 ? [user(`U${mark()}${padding}`)] : [];
  // A client that reminds does so on its latest message alone.
  const earlier = next.length > 0 ? history.map((message) => ({ ...message, reminder: undefined })) : history;
  if (next.length > 0 && chat.habits.reminds) next[0].reminder = `¤${++marks}¤`;
  const request = [...earlier, ...results.reverse(), ...next];
  return resend(chat, request, options);
}

async function resend(chat, request, options = {}) {
  const settings = { system: chat.system, tools: chat.tools, ...options };
  const { ids, thinks } = chat.habits;
  const reply = await chat.client.ask(withIds(thinks ? withThinking(request) : request, ids), settings);
  const { reminders, ...seen } = views.get(marksIn(reply.text)[0]);
  expect(seen).toEqual({ view: askedBy(request), system: settings.system });
  expect(reminders).toEqual(expect.arrayContaining(remindersIn(request)));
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
  remind(chat, n) {
    const index = pick(
      chat.history.flatMap(({ role }, at) => (role === "user" ? [at] : [])),
      n,
    );
    return resend(chat, chat.history.with(index, { ...chat.history[index], reminder: `¤${++marks}¤` }).slice(0, -1));
  },
  reconfigure(chat, n) {
    if (n % 2) chat.system = `Rules(${n})`;
    else chat.tools = [...TOOLS, tool(`extra${n}`)];
    return send(chat, chat.history);
  },
};

const move = fc.tuple(fc.oneof(fc.constant("next"), fc.constantFrom(...Object.keys(MOVES))), fc.nat(100));
const habits = fc.record({
  ids: fc.constantFrom(...Object.keys(ID_HABITS)),
  thinks: fc.boolean(),
  reminds: fc.boolean(),
});
const round = fc.record({ moves: fc.tuple(...DIALECTS.map(() => move)), restart: fc.nat(9).map((n) => n === 0) });

/**
 * Checks that the model is shown exactly each request's history, that a chat which only goes on is never rebuilt, and
 * that every run is closed in the end. With `bytes`, each chat's first rounds add up to a history of that size,
 * and `isLoaded` says whether the route then takes it over several turns.
 */
export async function playRandomClients(gate, numRuns, { bytes = 0, isLoaded = bytes > 0 } = {}) {
  const { sim } = gate;
  await fc.assert(
    fc.asyncProperty(
      fc.array(round, { minLength: 8, maxLength: 12 }),
      fc.tuple(...DIALECTS.map(() => habits)),
      async (rounds, habits) => {
        sim.script = model;
        const opening = [user(`U${mark()}`)];
        const chats = DIALECTS.map((dialect, index) => ({
          habits: habits[index],
          isCached: true,
          client: speak(gate, dialect),
          system: "Rules()",
          tools: TOOLS,
          history: [],
        }));
        for (const chat of chats) chat.history = await resend(chat, opening);
        for (const chat of bytes > 0 ? chats : []) {
          for (let third = 0; third < 3; third++)
            chat.history = await send(chat, chat.history, { padding: " pad".repeat(bytes / 12) });
        }

        for (const { moves, restart } of rounds) {
          if (restart) await gate.restart();
          await Promise.all(
            chats.map(async (chat, index) => {
              const [name, n] = moves[index];
              chat.history = await MOVES[name](chat, n);
              const goesOn = name === "next" || name === "steer";
              if (goesOn && chat.isCached && !restart) expect(chat.history.at(-1).way).toMatch(/^(live|checkpoint)$/);
              chat.isCached = name !== "aside" && name !== "race";
            }),
          );
        }
        await gate.restart();
        await until(() => expect(sim.openRuns).toBe(0));
      },
    ),
    { seed: 4, numRuns, endOnFailure: true },
  );
  expect(sim.runs.some(isLoading)).toBe(isLoaded);
  expect([...ways].sort()).toEqual(["checkpoint", "live", "new", "rebuilt"]);
}
