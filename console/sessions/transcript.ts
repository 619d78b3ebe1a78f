// Folds a session's events into what the chat shows.
import type { SessionEvent } from "../../src/core/session.ts";
import type { Ask } from "../approvals/ask.tsx";

type EventOf<Type> = Extract<SessionEvent, { readonly type: Type }>;

export type Call = EventOf<"tool.started"> & {
  /** A built-in call can ask more than once: to read a file, and then to write it. */
  readonly pending: readonly Ask[];
  readonly decision?: EventOf<"approval.resolved">;
  /** How it ended, if the call is a question. */
  readonly answer?: EventOf<"question.answered">;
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
  /** The approvals and questions that any of the events name. */
  readonly askIds: ReadonlySet<string>;
}

export const EMPTY: Transcript = { entries: [], queued: [], isRunning: false, askIds: new Set() };

export function openAsks({ entries }: Transcript): readonly Ask[] {
  return entries.flatMap((entry) => (entry.type === "tool.started" ? entry.pending : []));
}

/** Entries that the events leave alone keep their identity, and so are not drawn again. */
export function extended(transcript: Transcript, events: readonly SessionEvent[]): Transcript {
  const entries = [...transcript.entries];
  const askIds = new Set(transcript.askIds);
  let { queued, isRunning } = transcript;

  function amend(matches: (call: Call) => boolean, change: (call: Call) => Partial<Call>): boolean {
    const index = entries.findLastIndex((entry) => entry.type === "tool.started" && matches(entry));
    const call = entries[index];
    if (call?.type === "tool.started") entries[index] = { ...call, ...change(call) };
    return index >= 0;
  }

  /** `call` stands in for a start that lies before the events that have been read. */
  function open(ask: Ask, call: EventOf<"tool.started">): void {
    askIds.add(ask.id);
    const isKnown = amend(
      ({ callId }) => callId === call.callId,
      ({ pending }) => ({ pending: [...pending, ask] }),
    );
    if (!isKnown) entries.push({ ...call, pending: [ask] });
  }

  function close(id: string, ending: Partial<Call>): void {
    askIds.add(id);
    amend(
      ({ pending }) => pending.some((ask) => ask.id === id),
      ({ pending }) => ({ pending: pending.filter((ask) => ask.id !== id), ...ending }),
    );
  }

  for (const event of events) {
    // The turn's start may not have been read.
    if (event.turnId && event.type !== "turn.queued") isRunning = event.type !== "turn.settled";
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
      case "approval.requested":
        open({ ...event, id: event.approvalId }, { ...event, type: "tool.started" });
        break;
      case "question.asked": {
        const args = { question: event.question };
        open({ ...event, id: event.questionId }, { ...event, type: "tool.started", tool: "ask_user", args });
        break;
      }
      case "approval.resolved":
        close(event.approvalId, { decision: event });
        break;
      case "question.answered":
        close(event.questionId, { answer: event });
        break;
      case "usage":
        break;
      default:
        event satisfies never;
    }
  }
  return { entries, queued, isRunning, askIds };
}
