import type { Delta } from "../../core/backend.ts";
import type { EventBody } from "../../core/session.ts";
import { blankLineBetween } from "../../core/text.ts";
import type { Message } from "../../core/transcript.ts";
import { messagesOf, textOf } from "../sessions/history.ts";
import type { EventWriter } from "./event-writer.ts";

/** One agent's or subagent's part in a turn. It goes into the session's log, and is also kept at hand. */
export class ActorLog {
  readonly #writer: EventWriter;
  readonly #subagent: string | undefined;
  #events: EventBody[];
  #opensStep = false;
  #stepText = "";
  /** How many of the events came before any text that is still held. */
  #released = 0;

  /** `opening` is only kept at hand. */
  constructor(writer: EventWriter, subagent: string | undefined, opening: readonly EventBody[] = []) {
    this.#writer = writer;
    this.#subagent = subagent;
    this.#events = [...opening];
  }

  get messages(): readonly Message[] {
    return messagesOf(this.#events);
  }

  /** All that the model has said since the last `release`. */
  get text(): string {
    return textOf(this.#events.slice(this.#released));
  }

  /** The text of the latest step. A step that a lost connection cut short goes on in the next run. */
  get answer(): string {
    return this.#stepText.replace(/^\n+/, "").trimEnd();
  }

  has(type: EventBody["type"]): boolean {
    return this.#events.some((event) => event.type === type);
  }

  /** The event is committed soon. Nothing that depends on that may happen before `flush` resolves. */
  add(event: EventBody): void {
    this.#writer.add({ ...event, subagent: this.#subagent });
    if (event.type !== "reasoning") this.#keep(event);
    if (["tool.started", "tool.finished", "answer.rejected"].includes(event.type)) this.#stepText = "";
  }

  /** The next text is the first of its step. */
  beginStep(): void {
    this.#opensStep = true;
    this.#stepText = "";
  }

  /** Adds what the model writes, with a blank line after the text of an earlier step. `isHeld` keeps it out of the log. */
  say({ type, text }: Delta, isHeld: boolean): void {
    const last = this.#events.at(-1);
    const gap = type === "text" && this.#opensStep && last?.type === "text" ? blankLineBetween(last.text, text) : "";
    if (type === "text") {
      this.#opensStep = false;
      this.#stepText += text;
    }
    if (!isHeld) this.add({ type, text: gap + text });
    else if (type === "text") this.#keep({ type, text: gap + text });
  }

  #keep(event: EventBody): void {
    const last = this.#events.at(-1);
    if (event.type === "text" && last?.type === "text")
      this.#events.splice(-1, 1, { ...last, text: last.text + event.text });
    else this.#events.push(event);
  }

  /** Puts the text that was held into the log. */
  release(): void {
    const { text } = this;
    if (text) this.#writer.add({ type: "text", text, subagent: this.#subagent });
    this.#released = this.#events.length;
  }

  /** Forgets the text that is held. */
  forgetText(): void {
    this.#events = this.#events.filter(({ type }, index) => type !== "text" || index < this.#released);
    this.#stepText = "";
  }

  flush(): Promise<void> {
    return this.#writer.flush();
  }
}
