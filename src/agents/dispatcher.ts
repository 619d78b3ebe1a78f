import { setMaxListeners } from "node:events";
import { changes } from "../store/nodes.ts";
import type { Services } from "./services.ts";
import { stopped, TurnRunner } from "./turn-runner.ts";

/** Runs, on this node, the sessions that have work and no live runner. */
export class Dispatcher {
  readonly #services: Services;
  readonly #shutdown = new AbortController();
  /** For each session that is running here, the end of its last turn. */
  readonly #running = new Map<string, Promise<void>>();
  /** Sessions that got more work just as they were finishing. */
  readonly #woken = new Set<string>();
  #adopting: Promise<void> | undefined;

  constructor(services: Services) {
    this.#services = services;
    setMaxListeners(0, this.#shutdown.signal);
  }

  /** From now on, also takes up what other nodes have left: at once, and then every few seconds. */
  adopt(): void {
    const { nodes, log } = this.#services;
    this.#adopting = (async () => {
      for await (const _ of changes(nodes, WORK_TOPIC, this.#shutdown.signal)) {
        await this.#sweep().catch((err: unknown) => log.error({ err }, "waiting sessions could not be looked up"));
      }
    })();
  }

  /** Does nothing if another node runs the session. At the cap, the session waits for a later sweep. */
  wake(sessionId: string, deadRunner: string | null = null): void {
    const { maxRunning, log, nodes } = this.#services;
    if (this.#running.has(sessionId)) this.#woken.add(sessionId);
    if (this.#running.has(sessionId) || this.#running.size >= maxRunning || this.#shutdown.signal.aborted) return;
    const running = this.#runTurns(sessionId, deadRunner)
      .catch((err: unknown) =>
        log.error({ err }, `session ${sessionId} could not be written, and will be taken up again`),
      )
      .finally(() => {
        const wasFull = this.#running.size >= maxRunning;
        this.#running.delete(sessionId);
        if (this.#woken.delete(sessionId)) this.wake(sessionId);
        if (wasFull) nodes.publish(WORK_TOPIC);
      });
    this.#running.set(sessionId, running);
  }

  /** Resolves once this node has let go of the session. */
  async released(sessionId: string): Promise<void> {
    await this.#running.get(sessionId);
  }

  /** Ends the running turns, except those that wait for a person: the next node takes them over as they are. */
  async close(): Promise<void> {
    this.#shutdown.abort(stopped());
    await Promise.all([this.#adopting, ...this.#running.values()]);
  }

  async #runTurns(sessionId: string, deadRunner: string | null): Promise<void> {
    const { signal } = this.#shutdown;
    while (!signal.aborted) {
      this.#woken.delete(sessionId);
      const turn = await this.#services.journal.takeTurn(sessionId, deadRunner);
      if (!turn) return;
      await new TurnRunner(this.#services, turn, signal).run();
    }
  }

  async #sweep(): Promise<void> {
    const { store, nodes, roster } = this.#services;
    const waiting = (await store.withWork()).filter(({ id }) => !this.#running.has(id));
    const hosted = waiting.length > 0 ? await roster.names() : [];
    for (const { id, agent, runner } of waiting) {
      const isOrphan = runner === null || runner === nodes.id || !(await nodes.isAlive(runner));
      if (isOrphan && hosted.includes(agent)) this.wake(id, runner);
    }
  }
}

const WORK_TOPIC = "work";
