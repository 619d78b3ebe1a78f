import type { Delta } from "../backend.ts";
import { unfinishedSuffix } from "../text.ts";

const OPEN = "<think>";
const CLOSE = "</think>";

/**
 * Some models put their reasoning in `<think>` tags at the start of a reply, split anywhere over deltas.
 * This turns it into reasoning, and leaves the same tags alone anywhere later.
 */
export class ThinkTags {
  readonly #emit: (delta: Delta) => void;
  #place: "start" | "inside" | "after" | "answer" = "start";
  #held = "";

  constructor(emit: (delta: Delta) => void) {
    this.#emit = emit;
  }

  push(delta: Delta): void {
    if (this.#place === "answer" || delta.type === "reasoning") {
      this.#emit(delta);
      return;
    }
    this.#held += delta.text;
    if (this.#place === "start") this.#open();
    if (this.#place === "inside") this.#close();
    if (this.#place === "after") this.#skipGap();
  }

  /** Ends the reply: gives up what is held, and treats the next text as a new start. */
  flush(): void {
    this.#release(this.#place === "inside" ? "reasoning" : "text", this.#held.length);
    this.#place = "start";
  }

  #open(): void {
    const start = this.#held.trimStart();
    if (start.startsWith(OPEN)) {
      this.#held = start.slice(OPEN.length);
      this.#place = "inside";
    } else if (!OPEN.startsWith(start)) {
      this.#answer();
    }
  }

  #close(): void {
    const end = this.#held.indexOf(CLOSE);
    if (end < 0) {
      this.#release("reasoning", this.#held.length - unfinishedSuffix(this.#held, CLOSE));
      return;
    }
    this.#release("reasoning", end);
    this.#held = this.#held.slice(CLOSE.length);
    this.#place = "after";
  }

  #skipGap(): void {
    this.#held = this.#held.replace(/^[\r\n]+/, "");
    if (this.#held) this.#answer();
  }

  #answer(): void {
    this.#place = "answer";
    this.#release("text", this.#held.length);
  }

  #release(type: Delta["type"], length: number): void {
    if (length > 0) this.#emit({ type, text: this.#held.slice(0, length) });
    this.#held = this.#held.slice(length);
  }
}
