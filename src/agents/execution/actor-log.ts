import type { EventBody } from "../../core/session.ts";
import type { Message } from "../../core/transcript.ts";
import { messagesOf, textOf } from "../sessions/history.ts";
import type { EventWriter } from "./event-writer.ts";

/** One agent's or subagent's part in a turn. It goes into the session's log, and is also kept at hand. */
export class ActorLog {
  readonly #writer: EventWriter;
  readonly #subagent: string | undefined;
  #events: EventBody[];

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
    if (event.type !== "reasoning") this.keep(event);
  }

  /** Keeps an event out of the session's log. */
  keep(event: EventBody): void {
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
