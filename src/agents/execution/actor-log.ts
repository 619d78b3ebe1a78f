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

  /** `opening` is only kept at hand. */
  constructor(writer: EventWriter, subagent: string | undefined, opening: readonly EventBody[] = []) {
    this.#writer = writer;
    this.#subagent = subagent;
    this.#events = [...opening];
  }

  get messages(): readonly Message[] {
    return messagesOf(this.#events);
  }

  get text(): string {
    return textOf(this.#events);
  }

  /** The event is committed soon. Nothing that depends on that may happen before `flush` resolves. */
  add(event: EventBody): void {
    this.#writer.add({ ...event, subagent: this.#subagent });
    if (event.type !== "reasoning") this.#keep(event);
  }

  /** The next text is the first of its step. */
  beginStep(): void {
    this.#opensStep = true;
  }

  /** Adds what the model writes, with a blank line after the text of an earlier step. `isHeld` keeps it out of the log. */
  say({ type, text }: Delta, isHeld: boolean): void {
    const last = this.#events.at(-1);
    const gap = type === "text" && this.#opensStep && last?.type === "text" ? blankLineBetween(last.text, text) : "";
    if (type === "text") this.#opensStep = false;
    if (!isHeld) this.add({ type, text: gap + text });
    else if (type === "text") this.#keep({ type, text: gap + text });
  }

  #keep(event: EventBody): void {
    const last = this.#events.at(-1);
    if (event.type === "text" && last?.type === "text")
      this.#events.splice(-1, 1, { ...last, text: last.text + event.text });
    else this.#events.push(event);
  }

  forgetText(): void {
    this.#events = this.#events.filter(({ type }) => type !== "text");
  }

  flush(): Promise<void> {
    return this.#writer.flush();
  }
}
