import { randomUUID } from "node:crypto";

/**
 * The ids by which upstream knows the open runs' conversations. A conversation keeps its id from turn to turn, for the
 * sake of the prompt cache, but two runs at once under one id can get each other's history.
 */
export class UpstreamIds {
  readonly #byRun = new Map<object, string>();
  readonly #taken = new Set<string>();

  /** Gives the run its conversation's id, or a new one if there is none or another run has it. */
  take(run: object, wanted: string | null | undefined): string {
    this.release(run);
    const id = wanted && !this.#taken.has(wanted) ? wanted : randomUUID();
    this.#byRun.set(run, id);
    this.#taken.add(id);
    return id;
  }

  release(run: object): void {
    this.#taken.delete(this.#byRun.get(run) ?? "");
    this.#byRun.delete(run);
  }
}
