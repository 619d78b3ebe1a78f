// Where an actor's next run starts: the session's own agent from its checkpoint or its log, a subagent from its task.
import { digestOf } from "../../core/digest.ts";
import type { SessionEvent } from "../../core/session.ts";
import { type Message, textPart } from "../../core/transcript.ts";
import type { RebuildReason } from "../../runs/continuation.ts";
import type { CheckpointKey, FoundCheckpoint } from "../../store/checkpoints.ts";
import type { Landmark } from "../../store/event-log.ts";
import type { Agent } from "../definitions/agent.ts";
import { eventsOfHistory, messagesOf } from "../sessions/history.ts";
import type { ActorLog } from "./actor-log.ts";
import type { TurnContext } from "./context.ts";

export interface Past {
  /** What leads a history that is sent whole. */
  readonly lead: readonly Message[];
  /** The checkpoint to resume from, or why there is none. */
  checkpoint(): Promise<FoundCheckpoint | RebuildReason>;
  /** The messages that follow the checkpoint or, given none, all of them. */
  messages(checkpoint?: FoundCheckpoint): Promise<readonly Message[]>;
  /** Whether an answer has been rejected in this turn. */
  wasRejected(): Promise<boolean>;
  /** The earlier turns, if this one may be part of a loop with them. */
  repeatedTurns(): Promise<readonly Message[]>;
}

export function subagentPast(log: ActorLog): Past {
  return {
    lead: [],
    checkpoint: async () => "run_gone",
    messages: async () => log.messages,
    wasRejected: async () => log.has("answer.rejected"),
    repeatedTurns: async () => [],
  };
}

export function sessionPast({ services: { store, runs }, turn, writer }: TurnContext, agent: Agent): Past {
  const { id, owner, completed_seq } = turn.session;
  const latest = async (type: Landmark, after: number, before?: number): Promise<SessionEvent | undefined> => {
    await writer.flush();
    return store.log.latest(id, type, { after, before });
  };
  const messages: Past["messages"] = async (checkpoint) => {
    await writer.flush();
    const after = checkpoint ? completed_seq : ((await latest("history.compacted", 0))?.seq ?? 1) - 1;
    return messagesOf(await eventsOfHistory(store.log.scan(id, { after, tail: true })));
  };
  return {
    lead: [{ role: "system", content: [textPart(`This is session ${id}. Its caller is ${JSON.stringify(owner)}.`)] }],
    messages,
    async checkpoint() {
      if (await latest("history.compacted", completed_seq)) return "compacted";
      const found =
        completed_seq > 0 ? await runs.checkpoints?.find(checkpointKey(id, completed_seq, agent)) : undefined;
      return found === "other_system" ? "system_changed" : (found ?? "unknown_history");
    },
    async wasRejected() {
      const started = await latest("turn.started", turn.position);
      return (await latest("answer.rejected", started?.seq ?? turn.position)) !== undefined;
    },
    async repeatedTurns() {
      const { message } = turn.task;
      // A schedule repeats itself by design, and its clock keeps it from running away.
      if (agent.schedules.some((schedule) => schedule.message === message)) return [];
      const previous = await latest("turn.queued", 0, turn.position);
      return previous?.type === "turn.queued" && previous.message === message ? messages() : [];
    },
  };
}

/** The key of the checkpoint of the turn that ended at this event. */
export function checkpointKey(sessionId: string, seq: number, { instructions }: Agent): CheckpointKey {
  return { digest: `${sessionId} ${seq}`, system: digestOf(instructions) };
}
