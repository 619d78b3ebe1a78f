import { styleText } from "node:util";
import { activityOf } from "../../agents/sessions/activity.ts";
import type { StartedTurn } from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import { failure } from "../../core/failure.ts";
import type { SessionEvent } from "../../core/session.ts";
import type { Approver } from "./approver.ts";
import { previewOf } from "./call-preview.ts";

type EventOf<Type> = Extract<SessionEvent, { readonly type: Type }>;

/**
 * Shows a turn: the agent's text on standard output, and all else on standard error. Ctrl-C interrupts it. A turn that
 * has no approver must be unattended. `after` is the number of an event that came before the message.
 */
export async function showTurn(
  sessions: Sessions,
  { id, turnId }: StartedTurn,
  approver: Approver | undefined,
  after = 0,
): Promise<EventOf<"turn.settled">> {
  // If that fails, as when the session has been deleted, following it ends too.
  const interrupt = (): void => void sessions.interrupt(id).catch(() => {});
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  let isInText = false;
  for await (const event of sessions.follow(id, { after })) {
    if (event.turnId !== turnId) continue;
    if (event.type === "text" && !event.subagent) {
      process.stdout.write(printable(event.text));
      isInText = true;
      continue;
    }
    const line = describe(event);
    const breaksText = line !== "" || ["approval.requested", "question.asked", "turn.settled"].includes(event.type);
    if (isInText && breaksText) process.stdout.write("\n");
    if (breaksText) isInText = false;
    process.stderr.write(line);
    if (event.type === "turn.settled") return event;
    if (event.type === "approval.requested" && approver) await askToDecide(approver, sessions, id, event);
    if (event.type === "question.asked" && approver) await askToAnswer(approver, sessions, id, event);
  }
  throw failure("The session was deleted during the turn.");
}

async function askToDecide(
  approver: Approver,
  sessions: Sessions,
  id: string,
  { seq, approvalId, tool, args, reason, links = [] }: EventOf<"approval.requested">,
): Promise<void> {
  const call = [
    await previewOf(sessions, id, tool, args),
    ...links.map(({ path, target }) => `${JSON.stringify(path)} leads, by a link, to ${JSON.stringify(target)}.`),
    ...(reason ? [reason] : []),
  ];
  const decision = await whileOpen(sessions, id, seq, approvalId, (signal) =>
    approver.decide(printable(call.join("\n")), signal),
  );
  // If the decision comes too late, the events that follow say so.
  if (decision) await sessions.decide(approvalId, decision).catch(() => {});
}

async function askToAnswer(
  approver: Approver,
  sessions: Sessions,
  id: string,
  { seq, questionId, question, options = [] }: EventOf<"question.asked">,
): Promise<void> {
  const shown = printable([question, ...options.map((option, index) => `  ${index + 1}. ${option}`)].join("\n"));
  const answer = await whileOpen(sessions, id, seq, questionId, (signal) => approver.answer(shown, options, signal));
  if (answer) await sessions.answer(questionId, { answer }).catch(() => {});
}

/** Stops asking once an approval or a question is closed in another way: it expires, its turn ends, or someone else answers. */
function whileOpen<T>(
  sessions: Sessions,
  id: string,
  after: number,
  openId: string,
  ask: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const over = new AbortController();
  const watch = async (): Promise<void> => {
    for await (const event of sessions.follow(id, { after, signal: over.signal })) {
      if (event.type === "approval.resolved" && event.approvalId === openId) return;
      if (event.type === "question.answered" && event.questionId === openId) return;
    }
  };
  const stop = (): void => over.abort();
  watch().then(stop, stop);
  return ask(over.signal).finally(stop);
}

function describe(event: SessionEvent): string {
  if (event.type === "turn.settled") return event.error ? `caretgate: ${printable(event.error.message)}\n` : "";
  const activity = activityOf(event);
  return activity ? `${styleText("dim", printable(activity), { stream: process.stderr })}\n` : "";
}

/** A model's text must not be able to redraw the terminal, or reorder the command that is being approved. */
function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (char) => `\\u{${char.charCodeAt(0).toString(16)}}`);
}
