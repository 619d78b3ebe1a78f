// The model and the client that the recorder and the suite share. Recordings rely on these words, so only add to them.
import { setTimeout as sleep } from "node:timers/promises";
import type { SimulatedRun } from "../../src/simulator/index.ts";

export const SECRET = "a secret for tests";
export const FOLLOW_UP = "And what now?";
export const FOLLOW_UP_REPLY = "Still here.";

/** Does what the prompt says, unless that has the follow-up in it. */
export async function script(run: SimulatedRun) {
  const asked = run.prompt.text;
  if (asked.includes(FOLLOW_UP)) return run.text(FOLLOW_UP_REPLY);
  // The call was carried out after its run had gone.
  if (/:result[^\n]*(?<!error="true")>\n.*do not repeat them/s.test(asked) && /Note down|Run `/.test(asked))
    return run.text("Done ✓");

  const [, cities] = /Look up (.+?)\./.exec(asked) ?? [];
  const [, note] = /Note down (\w+)/.exec(asked) ?? [];
  const [, command] = /Run `(.+?)`/.exec(asked) ?? [];
  run.text("On it. ");
  if (cities) await run.call(cities.split(" and ").map((city) => ({ name: "lookup", args: { city } })));
  if (note) await run.call([{ name: "note", args: { text: note } }]);
  if (command) await run.builtin("shellStream", { command });
  if (asked.includes("Take your time")) await run.stall();
  run.text("Done ✓");
}

/** What the model has been shown and has said, an entry to a line. */
export function historyOf(run: SimulatedRun) {
  return run.history.map(({ role, text, calls = [], images = [], isError }) =>
    [
      `${role}${isError ? " (error)" : ""}: ${text}`,
      ...calls.map(({ name, args }) => `[${name} ${JSON.stringify(args)}]`),
      ...images.map(({ mediaType, data }) => `[${mediaType} ${data.toString("base64")}]`),
    ].join(" "),
  );
}

/** Any response but a success is thrown. */
export function client(baseUrl: string, key: string) {
  async function request(method, path, body = undefined) {
    const response = await fetch(new URL(path, baseUrl), {
      method,
      headers: { authorization: `Bearer ${key}` },
      body: body && JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return { way: response.headers.get("x-caretgate-continuation"), body: await response.json() };
  }
  const get = async (path) => (await request("GET", path)).body;
  const events = async ({ id }) => (await get(`/v1/sessions/${id}/events`)).events;
  return {
    get,
    events,
    post: async (path, body) => (await request("POST", path, body)).body,
    /** Sends a model request, and gives the way that it continued beside the body. */
    ask: (path, body) => request("POST", path, body),
    /** Waits for a turn's event of this type, and gives the one at `index` if there are several. */
    async event(turn, type, index = 0) {
      const deadline = Date.now() + 45_000;
      for (;;) {
        const all = await events(turn);
        const found = all.filter((event) => event.type === type && event.turnId === turn.turnId)[index];
        if (found) return found;
        if (Date.now() > deadline) throw new Error(`No ${type} in ${JSON.stringify(all)}`);
        await sleep(25);
      }
    },
  };
}
