import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { DIALECTS } from "../support/dialects.ts";
import { Chat } from "./chat.ts";
import { times } from "./random.ts";
import { answer, found, PLAIN_REPLY, task } from "./words.ts";

/** What the gateway has acknowledged, and so must never lose. */
export class Receipts {
  /** By id: the answer that each turn should give, the events that were shown, and the approvals that were given. */
  sessions = new Map();
  responses = [];
  chats = [];
  count = 0;
  /** A turn cannot settle while its log cannot be written. */
  isStuck = () => false;

  constructor(rig) {
    this.rig = rig;
  }

  async hostedTurns(random, padding = "") {
    const { rig } = this;
    const key = `s${randomUUID().slice(0, 8)}`;
    const session = { answers: new Map(), events: [], allowed: [] };
    let sessionId = "";
    for (const tag of [`${key}-0`, `${key}-1`]) {
      const items = 1 + random.below(4);
      const message = task(tag, items, random.pick(["lookup", "guarded"])) + padding;
      const { id, turnId } = await rig.json("/v1/sessions", { agent: "clerk", key, message, ifBusy: "queue" });
      const findings = times(items, (item) => found(tag, item, "hosted"));
      session.answers.set(turnId, answer(tag, findings));
      this.sessions.set(id, session);
      this.count++;
      sessionId = id;
    }
    await this.#settle(sessionId, session);
  }

  async #settle(id, session) {
    const { rig } = this;
    for (let polls = 0; polls < 1200; polls++) {
      const { status } = await rig.json(`/v1/sessions/${id}`);
      const { events } = await rig.json(`/v1/sessions/${id}/events`);
      assert.deepEqual(events.slice(0, session.events.length), session.events, "Events that were shown are gone.");
      session.events = events;
      if (status === "idle" || this.isStuck()) return;
      const { approvals } = await rig.json("/v1/approvals");
      for (const approval of approvals.filter(({ sessionId }) => sessionId === id)) {
        await rig.json(`/v1/approvals/${approval.id}`, { decision: "allow" });
        session.allowed.push(approval.id);
        this.count++;
      }
      await sleep(50);
    }
    assert.fail(`A session never settled: ${JSON.stringify(session.events.slice(-3)).slice(0, 1000)}`);
  }

  async storedResponse(input = "Hello") {
    const response = await this.rig.json("/v1/responses", { model: "sim-plain", input });
    assert.equal(response.output[0].content[0].text, PLAIN_REPLY);
    this.responses.push(response);
    this.count++;
  }

  async toolLoop(random) {
    const chat = new Chat(this.rig, random.pick(DIALECTS), 1 + random.below(9));
    this.chats.push(chat);
    await chat.finish({ stream: random.chance(0.5) });
    this.count++;
  }

  /** What is only read back, and so can be checked again later. */
  async checkRecords() {
    await Promise.all(Array.from(this.sessions, ([id, session]) => this.#checkSession(id, session)));
    for (const response of this.responses)
      assert.deepEqual(await this.rig.json(`/v1/responses/${response.id}`), response);
  }

  async check() {
    await this.checkRecords();
    const goOn = async (chat) => {
      if (!chat.isDone) return chat.finish();
      chat.begin(0);
      assert.equal((await chat.step()).way, "checkpoint");
    };
    await Promise.all(this.chats.map(goOn));
  }

  async #checkSession(id, session) {
    await this.#settle(id, session);
    const ofType = (wanted) => session.events.filter(({ type }) => type === wanted);
    for (const [turnId, wanted] of session.answers) {
      const endings = ofType("turn.settled").filter((event) => event.turnId === turnId);
      assert.equal(endings.length, 1, "A turn must settle once.");
      const [{ outcome, text, error }] = endings;
      if (outcome === "completed") assert.equal(text.slice(-wanted.length), wanted);
      else assert.match(error.message, /restart|stopped|disk is full/);
    }
    const resolved = ofType("approval.resolved").filter(({ decision }) => decision === "allow");
    for (const allowed of session.allowed) assert.ok(resolved.some(({ approvalId }) => approvalId === allowed));
    const file = join((await this.rig.json(`/v1/sessions/${id}`)).workspace, "calls.txt");
    const unclaimed = ofType("tool.started").map(({ args }) => args.q);
    for (const call of existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : []) {
      assert.ok(unclaimed.includes(call), `The call ${call} ran more often than the log says.`);
      unclaimed.splice(unclaimed.indexOf(call), 1);
    }
  }
}

export function checkDatabase({ dataDir }) {
  const database = new DatabaseSync(join(dataDir, "caretgate.db"));
  assert.equal(database.prepare("pragma integrity_check").get().integrity_check, "ok");
  database.close();
}
