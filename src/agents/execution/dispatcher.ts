import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { changes } from "../../cluster/nodes.ts";
import { CaretgateError } from "../../core/error.ts";
import type { Services } from "../services.ts";
import { stopped, TurnRunner } from "./turn-runner.ts";

const WORK_TOPIC = "work";
const DRAIN_LOOK_MS = 100;

interface Running {
  /** The end of its last turn here. */
  readonly ended: Promise<void>;
  readonly stop: AbortController;
}

/** Runs, on this node, the sessions that have work and no live runner. */
export class Dispatcher {
  readonly #services: Services;
  readonly #leaving = new AbortController();
  readonly #running = new Map<string, Running>();
  /** Sessions that got more work just as they were finishing. */
  readonly #woken = new Set<string>();
  /** The latest turn of each running session. */
  readonly #turns = new Map<string, string>();
  /** What kept a turn from being written, by its id, so that it can say so when it is taken up again. */
  readonly #failures = new LRUCache<string, CaretgateError>({ max: 1000 });
  #adopting: Promise<void> | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  /** From now on, also takes up what other nodes have left: at once, and then every few seconds. */
  adopt(): void {
    const { nodes, log } = this.#services;
    this.#adopting = (async () => {
      for await (const _ of changes(nodes, WORK_TOPIC, this.#leaving.signal)) {
        await this.#sweep().catch((err: unknown) => log.error({ err }, "waiting sessions could not be looked up"));
      }
    })();
  }

  /** Does nothing if another node runs the session. If this one is leaving, it waits for some node's sweep. */
  wake(sessionId: string): void {
    const { log, nodes } = this.#services;
    if (this.#running.has(sessionId)) this.#woken.add(sessionId);
    if (this.#running.has(sessionId) || this.#leaving.signal.aborted) return;
    const stop = new AbortController();
    const ended = this.#runTurns(sessionId, stop.signal)
      .catch((err: unknown) => {
        const turnId = this.#turns.get(sessionId);
        if (turnId && err instanceof CaretgateError) this.#failures.set(turnId, err);
        log.error({ err }, `session ${sessionId} could not be written, and will be taken up again`);
      })
      .finally(() => {
        this.#running.delete(sessionId);
        this.#turns.delete(sessionId);
        if (this.#woken.delete(sessionId)) this.wake(sessionId);
        if (this.#leaving.signal.aborted) nodes.publish(WORK_TOPIC);
      });
    this.#running.set(sessionId, { ended, stop });
  }

  /** Resolves once this node has let go of the session. */
  async released(sessionId: string): Promise<void> {
    await this.#running.get(sessionId)?.ended;
  }

  /** Lets the running turns finish, but hands over any that waits for a person or a folder. */
  async drain(): Promise<void> {
    this.#leaving.abort();
    while (this.#running.size > 0) {
      const pending = await this.#services.store.pendingApprovals({}).catch(() => []);
      for (const { sessionId } of pending) this.#running.get(sessionId)?.stop.abort(stopped());
      for (const [sessionId, turnId] of this.#turns) {
        if (this.#services.locks.isWaiting(turnId)) this.#running.get(sessionId)?.stop.abort(stopped());
      }
      await sleep(DRAIN_LOOK_MS);
    }
  }

  /** Ends the running turns, except those that wait for a person: the next node takes them over as they are. */
  async close(): Promise<void> {
    this.#leaving.abort();
    const running = [...this.#running.values()];
    for (const { stop } of running) stop.abort(stopped());
    await Promise.all([this.#adopting, ...running.map(({ ended }) => ended)]);
  }

  async #runTurns(sessionId: string, stop: AbortSignal): Promise<void> {
    const { journal, store, locks, shells } = this.#services;
    const runner = (await store.find({ id: sessionId }))[0]?.runner ?? null;
    const deadRunner = (await this.#isFree(runner)) ? runner : null;
    while (!this.#leaving.signal.aborted) {
      this.#woken.delete(sessionId);
      const turn = await journal.takeTurn(sessionId, deadRunner);
      if (!turn) return;
      this.#turns.set(sessionId, turn.id);
      const run = (): Promise<void> => new TurnRunner(this.#services, turn, stop).run(this.#failures.get(turn.id));
      await shells.during(sessionId, run).finally(() => locks.release(turn.id));
    }
    await journal.release(sessionId);
  }

  async #sweep(): Promise<void> {
    const { store, registry } = this.#services;
    const waiting = (await store.withWork()).filter(({ id }) => !this.#running.has(id));
    const hosted = waiting.length > 0 ? await registry.names() : [];
    for (const { id, agent, runner } of waiting) {
      if (hosted.includes(agent) && (await this.#isFree(runner))) this.wake(id);
    }
  }

  async #isFree(runner: string | null): Promise<boolean> {
    const { nodes } = this.#services;
    return runner === null || runner === nodes.id || !(await nodes.isAlive(runner));
  }
}
