import type { NewEvent } from "../../core/session.ts";

/** Followers read the log a page of events at a time, so the size of an event bounds what a stuck one holds. */
const JOINED_LENGTH = 8192;

/** Writes a turn's events in order. Deltas that come faster than they can be committed are joined into one event. */
export class EventWriter {
  readonly #commit: (events: readonly NewEvent[]) => Promise<void>;
  readonly #onFailure: (error: unknown) => void;
  #waiting: NewEvent[] = [];
  #committed: Promise<void> = Promise.resolve();

  constructor(commit: (events: readonly NewEvent[]) => Promise<void>, onFailure: (error: unknown) => void) {
    this.#commit = commit;
    this.#onFailure = onFailure;
  }

  /** The event is committed soon. Nothing that depends on that may happen before `flush` resolves. */
  add(event: NewEvent): void {
    const last = this.#waiting.at(-1);
    const isDelta = event.type === "text" || event.type === "reasoning";
    if (isDelta && last?.type === event.type && last.subagent === event.subagent && last.text.length < JOINED_LENGTH) {
      this.#waiting[this.#waiting.length - 1] = { ...last, text: last.text + event.text };
    } else if (this.#waiting.push(event) === 1) {
      setImmediate(() => this.flush().catch(this.#onFailure));
    }
  }

  /** Once one commit has failed, so does every later one: a log with a hole in it would be worse than a short one. */
  flush(): Promise<void> {
    this.#committed = this.#committed.then(async () => {
      if (this.#waiting.length > 0) await this.#commit(this.#waiting.splice(0));
    });
    return this.#committed;
  }
}
