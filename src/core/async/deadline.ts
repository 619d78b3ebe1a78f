/** The wait is made in this many parts, or fewer if they would be very short. */
const MOST_PARTS = 10;
const SHORTEST_PART_MS = 100;
/** A timer that is this late was held up by the process being suspended. */
const ASLEEP_MS = 1000;

/**
 * A timer that does not count the time for which the process is suspended, as on a laptop that sleeps. An ordinary one
 * would fire on waking, before anything that arrived meanwhile had been read.
 */
export class Deadline {
  readonly #parts: number;
  readonly #timer: NodeJS.Timeout;
  #partsLeft: number;
  #partBegan = performance.now();

  constructor(ms: number, onPassed: () => void) {
    this.#parts = Math.max(1, Math.min(MOST_PARTS, Math.floor(ms / SHORTEST_PART_MS)));
    this.#partsLeft = this.#parts;
    const partMs = Math.ceil(Math.max(1, ms) / this.#parts);
    this.#timer = setInterval(() => {
      const now = performance.now();
      if (now - this.#partBegan < partMs + ASLEEP_MS) this.#partsLeft--;
      this.#partBegan = now;
      if (this.#partsLeft > 0) return;
      this.clear();
      onPassed();
    }, partMs);
  }

  /** Starts the wait again, unless it is over. */
  refresh(): void {
    if (this.#partsLeft === 0) return;
    this.#partsLeft = this.#parts;
    this.#partBegan = performance.now();
    this.#timer.refresh();
  }

  clear(): void {
    this.#partsLeft = 0;
    clearInterval(this.#timer);
  }
}
