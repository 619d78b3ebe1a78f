// Folds a session's events into what the chat shows.
import type { SessionEvent } from "../../src/core/session.ts";

type EventOf<Type> = Extract<SessionEvent, { readonly type: Type }>;

export type Call = EventOf<"tool.started"> & {
  /** A built-in call can ask more than once: to read a file, and then to write it. */
  readonly pending: readonly EventOf<"approval.requested">[];
  readonly decision?: EventOf<"approval.resolved">;
  readonly result?: EventOf<"tool.finished">;
};

export type Entry =
  | Call
  | EventOf<
      | "history.imported"
      | "history.compacted"
      | "answer.rejected"
      | "checkout.started"
      | "checkout.ready"
      | "turn.started"
      | "text"
      | "reasoning"
      | "turn.settled"
    >;

export interface Transcript {
  readonly entries: readonly Entry[];
  /** Messages whose turns have not started. */
  readonly queued: readonly EventOf<"turn.queued">[];
  readonly isRunning: boolean;
  readonly tokens: number;
}

export const EMPTY: Transcript = { entries: [], queued: [], isRunning: false, tokens: 0 };

/** Entries that the events leave alone keep their identity, and so are not drawn again. */
export function extended(transcript: Transcript, events: readonly SessionEvent[]): Transcript {
  const entries = [...transcript.entries];
  let { queued, isRunning, tokens } = transcript;

  function amend(matches: (call: Call) => boolean, change: (call: Call) => Partial<Call>): boolean {
    const index = entries.findLastIndex((entry) => entry.type === "tool.started" && matches(entry));
    const call = entries[index];
    if (call?.type === "tool.started") entries[index] = { ...call, ...change(call) };
    return index >= 0;
  }

  for (const event of events) {
    switch (event.type) {
      case "history.imported":
      case "history.compacted":
      case "answer.rejected":
      case "checkout.started":
      case "checkout.ready":
        entries.push(event);
        break;
      case "turn.queued":
        queued = [...queued, event];
        break;
      case "turn.started":
      case "turn.settled":
        queued = queued.filter(({ turnId }) => turnId !== event.turnId);
        isRunning = event.type === "turn.started";
        entries.push(event);
        break;
      case "text":
      case "reasoning": {
        const last = entries.at(-1);
        if (last?.type !== event.type || last.subagent !== event.subagent) entries.push(event);
        else entries[entries.length - 1] = { ...last, text: last.text + event.text };
        break;
      }
      case "tool.started":
        entries.push({ ...event, pending: [] });
        break;
      case "tool.finished":
        amend(
          ({ callId }) => callId === event.callId,
          () => ({ result: event }),
        );
        break;
      case "approval.requested": {
        const isKnown = amend(
          ({ callId }) => callId === event.callId,
          ({ pending }) => ({ pending: [...pending, event] }),
        );
        if (!isKnown) entries.push({ ...event, type: "tool.started", pending: [event] });
        break;
      }
      case "approval.resolved":
        amend(
          ({ pending }) => pending.some(({ approvalId }) => approvalId === event.approvalId),
          ({ pending }) => ({
            pending: pending.filter(({ approvalId }) => approvalId !== event.approvalId),
            decision: event,
          }),
        );
        break;
      case "usage":
        tokens += event.usage.input + event.usage.output;
        break;
      // A question and its answer show as their call and its result.
      case "question.asked":
      case "question.answered":
        break;
      default:
        event satisfies never;
    }
  }
  return { entries, queued, isRunning, tokens };
}
