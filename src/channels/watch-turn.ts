// Follows a turn for a client that cannot wait for a person: a chat application, or the caller of an MCP tool.
import type { QuestionInfo, StartedTurn } from "../agents/sessions/requests.ts";
import type { Sessions } from "../agents/sessions/sessions.ts";
import { CaretgateError } from "../core/error.ts";
import type { Question, SessionEvent, SettledEvent } from "../core/session.ts";

/** The turn, or one that it is queued behind, can go no further without a person. */
export interface Pause {
  readonly type: "paused";
  /** The tools whose calls need an approval. */
  readonly tools: readonly string[];
  /** The one that the next message answers. */
  readonly question: QuestionInfo | undefined;
}

interface Watching {
  readonly after: number;
  readonly signal: AbortSignal;
  onEvent(event: SessionEvent): unknown;
}

const WAITS: ReadonlySet<SessionEvent["type"]> = new Set(["approval.requested", "question.asked"]);

/** Passes on the session's events until the turn settles or pauses. Rejects with the signal's reason if that aborts. */
export async function watchTurn(
  sessions: Sessions,
  { id, turnId }: StartedTurn,
  { after, signal, onEvent }: Watching,
): Promise<SettledEvent | Pause> {
  /** A wait in the log's past may be over, so one is looked for only once this event has been reached. */
  let lookAt = (await sessions.get(id)).lastSeq;
  const look = async (seq: number): Promise<Pause | undefined> => {
    const pause = await pauseOf(sessions, id);
    if (pause) lookAt = (await sessions.get(id)).lastSeq;
    return lookAt <= seq ? pause : undefined;
  };

  const pause = lookAt === after ? await look(after) : undefined;
  if (pause) return pause;
  for await (const event of sessions.follow(id, { after, signal })) {
    await onEvent(event);
    if (event.type === "turn.settled" && event.turnId === turnId) return event;
    const mayWait = event.seq === lookAt || (event.seq > lookAt && WAITS.has(event.type));
    const pause = mayWait ? await look(event.seq) : undefined;
    if (pause) return pause;
  }
  signal.throwIfAborted();
  throw new CaretgateError("unavailable", `The session ${id} was deleted, or the gateway is shutting down.`);
}

async function pauseOf(sessions: Sessions, id: string): Promise<Pause | undefined> {
  const tools = (await sessions.approvals()).filter(({ sessionId }) => sessionId === id).map(({ tool }) => tool);
  const question = await openQuestionOf(sessions, id);
  return tools.length > 0 || question ? { type: "paused", tools: [...new Set(tools)], question } : undefined;
}

/** The question that a plain message to the session would answer. */
export async function openQuestionOf(sessions: Sessions, id: string): Promise<QuestionInfo | undefined> {
  return (await sessions.questions()).find(({ sessionId }) => sessionId === id);
}

/** Says what a person has to do. `origin` is the gateway's, as the client reaches it, and `next` follows a decision. */
export function describePause({ tools, question }: Pause, sessionId: string, origin: string, next: string): string {
  const calls = tools.map((tool) => `\`${tool}\``).join(" and ");
  const link = `${origin}/console/#/sessions/${sessionId}`;
  return [
    calls && `I need an approval to call ${calls}. Allow or deny it at <${link}>, and then ${next}.`,
    question && describeQuestion(question),
  ]
    .filter(Boolean)
    .join("\n\n");
}

export function describeQuestion({ question, options = [] }: Question): string {
  return [question, ...options.map((option) => `- ${option}`)].join("\n");
}

export function errorOf({ error }: SettledEvent): CaretgateError | undefined {
  return error && new CaretgateError(error.code, error.message, { retryable: error.retryable });
}

export async function lastEventOf(sessions: Sessions, id: string): Promise<SessionEvent> {
  return (await sessions.page(id, { tail: true, limit: 1 })).events[0] as SessionEvent;
}
