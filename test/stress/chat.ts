import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { times } from "./random.ts";
import { API_KEY, PATIENCE_MS } from "./rig.ts";
import { SocketMode } from "./socket.ts";
import { answer, found, task, working } from "./words.ts";

/** Asks through the vendors' own libraries, which reject a stream that is malformed or cut short. */
export function ask(
  rig,
  dialect,
  history,
  { stream = false, signal = AbortSignal.timeout(PATIENCE_MS), ...more } = {},
) {
  if (dialect instanceof SocketMode) return dialect.ask(rig, history, { signal, ...more });
  const options = {
    apiKey: API_KEY,
    maxRetries: 0,
    fetch: (url, init) => fetch(url, { ...init, signal }),
  };
  const gate = {
    signal,
    openai: new OpenAI({ ...options, baseURL: `${rig.url}/v1` }),
    anthropic: new Anthropic({ ...options, baseURL: rig.url }),
  };
  return speak(gate, dialect)[stream ? "stream" : "ask"](history, more);
}

/** The code or type of an error that the gateway sent on purpose. Anything else is thrown on. */
export function typeOfError(error) {
  // Google's library gives the body only as text.
  const google = error.name === "ApiError" && JSON.parse(error.message.slice(error.message.indexOf("{"))).error;
  const body = google
    ? { ...google, code: google.details[0].reason.toLowerCase() }
    : (error.error?.error ?? error.error);
  if (!body?.message || !(body.code ?? body.type) || /unexpectedly/.test(body.message)) throw error;
  return body.code ?? body.type;
}

/** A conversation of tool loops, which checks each reply against what it has sent. */
export class Chat {
  history = [];
  #id = `c${randomUUID().slice(0, 13).replace("-", "")}`;
  #tag = "";
  #findings = [];

  constructor(rig, dialect, items = 2) {
    this.rig = rig;
    this.dialect = dialect;
    this.begin(items);
  }

  begin(items) {
    this.#tag = `${this.#id}-${this.history.length}`;
    this.#findings = times(items, () => undefined);
    this.history.push(user(task(this.#tag, items)));
    this.isDone = false;
  }

  /** One request, which leaves the history as it is. */
  async ask(options = {}) {
    const reply = await ask(this.rig, this.dialect, this.history, { ...options, tools: TOOLS, system: "Be brief." });
    const next = this.#findings.indexOf(undefined);
    if (next < 0) {
      assert.deepEqual([reply.text, reply.calls], [answer(this.#tag, this.#findings), []]);
      return reply;
    }
    // A call that comes a second after its siblings opens a response of its own, without the text.
    if (reply.text !== "" || next === 0) assert.equal(reply.text, working(this.#tag, next).join(""));
    const wanted = this.#findings.flatMap((finding, item) => (finding ? [] : `lookup ${this.#tag},${item}`));
    const called = reply.calls.map(({ name, input }) => `${name} ${input.q}`);
    assert.ok(called.length > 0, "The reply has no calls.");
    assert.deepEqual(
      called,
      [...new Set(called)].filter((call) => wanted.includes(call)),
    );
    return reply;
  }

  accept(reply) {
    this.history.push({ role: "assistant", text: reply.text, calls: reply.calls.length > 0 ? reply.calls : undefined });
    this.isDone = reply.calls.length === 0;
    for (const call of reply.calls) {
      const [, item] = call.input.q.split(",");
      this.#findings[item] = found(this.#tag, item, randomUUID().slice(0, 8));
      this.history.push(result(call, this.#findings[item]));
    }
    return reply;
  }

  async step(options = {}) {
    return this.accept(await this.ask(options));
  }

  async finish(options = {}) {
    while (!this.isDone) await this.step(options);
  }
}

/** A tool loop in each dialect, streamed and not, in which nothing may fail. */
export function everyKindOfChat(rig) {
  return Promise.all(
    DIALECTS.flatMap((dialect) => [true, false].map((stream) => new Chat(rig, dialect).finish({ stream }))),
  );
}

/** Does something beside a parked run, which must then go on as if nothing had happened. */
export async function besideBystander(rig, action) {
  const bystander = new Chat(rig, DIALECTS[0], 1);
  await bystander.step();
  const outcome = await action();
  assert.equal((await bystander.step()).way, "live", "Another conversation lost its run.");
  return outcome;
}
