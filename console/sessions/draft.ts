// What has been written for a session and is not yet known to have reached it. It outlasts a reload.
import { Stored, useStored } from "../lib/stored.ts";

export interface Outgoing {
  readonly text: string;
  /** Is the same for every attempt at this message, so that the gateway takes it once. */
  readonly idempotencyKey: string;
}

interface State {
  /** What is in the box. */
  readonly text: string;
  /** A message that has left the box, and that the gateway has not confirmed. */
  readonly outgoing?: Outgoing | undefined;
  /** A message that went back into the box when its sending failed. */
  readonly returned?: Outgoing | undefined;
}

export class Draft {
  readonly stored: Stored;

  constructor(id: string) {
    this.stored = new Stored(sessionStorage, `message.${id}`);
  }

  get state(): State {
    return JSON.parse(this.stored.get() || '{"text":""}');
  }

  /** Emptying the box gives a returned message up: the same words, written again, are a new one. */
  write(text: string): void {
    this.#change(text ? { text } : { text, returned: undefined });
  }

  /** Empties the box at once, so that what is typed next has nothing to do with this message. */
  take(): Outgoing {
    const { text, returned } = this.state;
    const outgoing = returned?.text === text ? returned : { text, idempotencyKey: newKey() };
    this.#change({ text: "", outgoing, returned: undefined });
    return outgoing;
  }

  /** Puts the outgoing message back, unless something else has been typed. */
  putBack(): void {
    const { text, outgoing } = this.state;
    if (outgoing && !text) this.#change({ text: outgoing.text, returned: outgoing, outgoing: undefined });
  }

  forgetOutgoing(): void {
    this.#change({ outgoing: undefined });
  }

  #change(change: Partial<State>): void {
    const next = { ...this.state, ...change };
    this.stored.set(next.text || next.outgoing ? JSON.stringify(next) : "");
  }
}

export function useDraft(draft: Draft): State {
  useStored(draft.stored);
  return draft.state;
}

/** `crypto.randomUUID` is missing on a page that is served over plain HTTP from another machine. */
function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
