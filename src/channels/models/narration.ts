import { activityOf } from "../../agents/sessions/activity.ts";
import type { Delta } from "../../core/backend.ts";
import type { SessionEvent } from "../../core/session.ts";
import type { DeltaListener } from "../../gateway/reply/read-reply.ts";

/** Tells a session's events as a model's reply: what the agent says is its text, and what it does is its reasoning. */
export class Narration {
  readonly said = { text: "", reasoning: "" };
  outputTokens = 0;
  lastSeq: number;
  readonly #onDelta: DeltaListener | undefined;
  readonly #speech: Delta["type"];
  /** Whether the next piece goes on from the last, and so needs no blank line before it. */
  readonly #isOpen = { text: false, reasoning: false };

  /** If the text is to be JSON alone, what the agent says on the way there is `reasoning` too. */
  constructor(after: number, speech: Delta["type"], onDelta: DeltaListener | undefined) {
    this.lastSeq = after;
    this.#speech = speech;
    this.#onDelta = onDelta;
  }

  async tell(event: SessionEvent): Promise<void> {
    this.lastSeq = event.seq;
    if (event.type === "usage") this.outputTokens += event.usage.output;
    if (event.type === "turn.started") this.#close();
    if ((event.type === "text" || event.type === "reasoning") && !event.subagent)
      return this.#add(event.type === "text" ? this.#speech : "reasoning", event.text);
    const activity = activityOf(event);
    if (activity) await this.paragraph("reasoning", activity);
  }

  async paragraph(type: Delta["type"], text: string): Promise<void> {
    this.#close();
    await this.#add(type, text);
    this.#close();
  }

  #close(): void {
    Object.assign(this.#isOpen, { text: false, reasoning: false });
  }

  async #add(type: Delta["type"], piece: string): Promise<void> {
    const text = this.#isOpen[type] || !this.said[type] ? piece : `\n\n${piece}`;
    this.#isOpen[type] = true;
    this.said[type] += text;
    await this.#onDelta?.({ type, text });
  }
}
