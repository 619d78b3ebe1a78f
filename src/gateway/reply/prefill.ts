import type { Request } from "../request.ts";

/**
 * Trims a model's repeat of a prefill, which is the start of the answer as the client wrote it. Upstream cannot begin
 * in mid-answer, so the model is only asked to go on from there, and often starts again.
 */
export class PrefillTrimmer {
  /** Empty once it is known whether the answer repeats it. */
  #prefill: string;
  #held = "";

  constructor({ messages, constraints }: Request) {
    const last = messages.at(-1);
    // An answer in a required format is checked by itself, so it must stay whole.
    this.#prefill = last?.role === "assistant" && !constraints.rule ? last.text.trimStart() : "";
  }

  get held(): string {
    return this.#held;
  }

  /** Returns what may be shown now. What could be the start of a repeat is held back. */
  push(text: string): string {
    if (!this.#prefill) return text;
    this.#held += text;
    const start = this.#held.trimStart();
    if (start.startsWith(this.#prefill)) this.#held = start.slice(this.#prefill.length);
    else if (this.#prefill.startsWith(start)) return "";
    return this.flush();
  }

  /** Returns what was held back, and lets all further text through. */
  flush(): string {
    const held = this.#held;
    this.#prefill = this.#held = "";
    return held;
  }
}
