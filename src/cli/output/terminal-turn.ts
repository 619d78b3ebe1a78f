import { createInterface } from "node:readline";
import { styleText } from "node:util";
import type { StartedTurn } from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import type { Outcome, SessionEvent } from "../../core/session.ts";

const SUMMARY_LENGTH = 160;

/** Shows a turn: the agent's text on standard output, and all else on standard error. Ctrl-C interrupts it. */
export async function showTurn(sessions: Sessions, { id, turnId }: StartedTurn): Promise<Outcome> {
  const input = createInterface({ input: process.stdin });
  const answers = input[Symbol.asyncIterator]();
  const interrupt = (): void => {
    void sessions.interrupt(id).finally(() => input.close());
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  let isInText = false;
  try {
    for await (const event of sessions.follow(id)) {
      if (event.turnId !== turnId) continue;
      if (event.type === "text" && !event.subagent) {
        process.stdout.write(printable(event.text));
        isInText = true;
        continue;
      }
      const line = describe(event);
      if (isInText && (line || event.type === "turn.settled")) process.stdout.write("\n");
      if (line) isInText = false;
      process.stderr.write(line);
      if (event.type === "turn.settled") return event.outcome;
      if (event.type === "approval.requested") {
        // With nobody to ask, as at the end of a pipe, the answer is no.
        const { value = "" } = await answers.next();
        const decision = /^y(es)?$/i.test(value.trim()) ? "allow" : "deny";
        // It may have expired, or been answered elsewhere. The events that follow say so.
        await sessions.decide(event.approvalId, { decision }).catch(() => {});
      }
    }
    return "failed";
  } finally {
    input.close();
  }
}

function describe(event: SessionEvent): string {
  const note = (text: string): string => `${styleText("dim", printable(text), { stream: process.stderr })}\n`;
  switch (event.type) {
    case "tool.started":
      return note(
        `→ ${[event.subagent, event.tool].filter(Boolean).join(": ")} ${summary(JSON.stringify(event.args))}`,
      );
    case "tool.finished":
      return note(`${event.isError ? "✗" : "←"} ${summary(event.output)}`);
    case "approval.requested":
      return `${printable(`${event.tool} ${JSON.stringify(event.args, undefined, 2)}`)}\nAllow this call? [y/N] `;
    case "approval.resolved":
      return note(event.decision === "allow" ? "Allowed." : "Denied.");
    case "checkout.started":
      return note(`Checking out ${event.url}.`);
    case "checkout.ready":
      return note(`On the branch ${event.branch}, from ${event.commit.slice(0, 12)}.`);
    case "history.compacted":
      return note(`The history was compacted, from ${event.tokensBefore} tokens to ${event.tokensAfter}.`);
    case "turn.settled":
      return event.error ? `caretgate: ${printable(event.error.message)}\n` : "";
    default:
      return "";
  }
}

function summary(text: string): string {
  return text.slice(0, SUMMARY_LENGTH).replace(/\s+/g, " ") + (text.length > SUMMARY_LENGTH ? "…" : "");
}

/** A model's text must not be able to redraw the terminal, or reorder the command that is being approved. */
function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (char) => `\\u{${char.charCodeAt(0).toString(16)}}`);
}
