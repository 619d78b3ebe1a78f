import type { ContextWindow } from "../core/turn/driver.ts";

/** The context window that upstream last reported for each model. */
export interface ReportedWindows {
  get(model: string): number | undefined;
  set(model: string, size: number): void;
}

const DEFAULT_WINDOW = 200_000;
const LARGEST_WINDOW = 1_050_000;

/** A variant's window: the configured one, else the one that its `context` states, else the last that a run reported. */
export class ModelWindow implements ContextWindow {
  readonly #reported: ReportedWindows;
  readonly #key: string;
  readonly #configured: number | undefined;
  readonly #stated: number | undefined;

  constructor(reported: ReportedWindows, key: string, configured: number | undefined, stated: number | undefined) {
    this.#reported = reported;
    this.#key = key;
    this.#configured = configured;
    this.#stated = stated;
  }

  get limit(): number {
    return this.#known ?? LARGEST_WINDOW;
  }

  get size(): number {
    return this.#known ?? DEFAULT_WINDOW;
  }

  report(size: number): void {
    this.#reported.set(this.#key, size);
  }

  get #known(): number | undefined {
    const [stated, reported] = [this.#stated, this.#reported.get(this.#key)];
    // Upstream drops what does not fit, so it is believed if it reports less than the context.
    return this.#configured ?? (stated && reported ? Math.min(stated, reported) : (stated ?? reported));
  }
}
