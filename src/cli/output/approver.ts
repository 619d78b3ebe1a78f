// Asks the person at the terminal about approvals and questions. Standard input is never asked unless it is that terminal.
import { openSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty, ReadStream } from "node:tty";
import type { Decision } from "../../core/session.ts";

/** What arrives this soon was typed before the call was shown. */
const TYPE_AHEAD_MS = 100;
const CHOICES = "(a allows it for the rest of the session; q denies it and ends the turn)\nAllow this call? [y/N] ";

export class Approver {
  readonly #input: ReadStream;

  private constructor(input: ReadStream) {
    this.#input = input;
  }

  /** Gives nothing if there is no terminal on which a question would be seen and answered. */
  static open(): Approver | undefined {
    if (isatty(0)) return new Approver(process.stdin);
    if (!isatty(2)) return undefined;
    try {
      return new Approver(new ReadStream(openSync(process.platform === "win32" ? "\\\\.\\CONIN$" : "/dev/tty", "r")));
    } catch {
      return undefined;
    }
  }

  /** Gives nothing if `signal` aborts first. The end of input denies. */
  async decide(call: string, signal: AbortSignal): Promise<Decision | undefined> {
    const typed = await this.#read(`${call}\n${CHOICES}`, signal);
    return typed === undefined ? undefined : decisionOf(typed);
  }

  /** Gives nothing if `signal` aborts first. An option can be picked by its number, unless that is an option itself. */
  async answer(shown: string, options: readonly string[], signal: AbortSignal): Promise<string | undefined> {
    const typed = await this.#read(`${shown}\nYour answer: `, signal);
    if (typed === "") return "(The user chose not to answer.)";
    return typed && /^\d+$/.test(typed) && !options.includes(typed) ? (options[Number(typed) - 1] ?? typed) : typed;
  }

  async #read(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    const answer = Promise.withResolvers<string>();
    const lines = createInterface({ input: this.#input, signal });
    lines.once("close", () => answer.resolve(""));
    if (this.#input.readableEnded) lines.close();
    await sleep(TYPE_AHEAD_MS);
    if (!signal.aborted) process.stderr.write(prompt);
    lines.once("line", answer.resolve);
    const typed = await answer.promise;
    lines.close();
    return signal.aborted ? undefined : typed.trim();
  }
}

function decisionOf(typed: string): Decision {
  if (/^y(es)?$/i.test(typed)) return { decision: "allow" };
  if (/^a(lways)?$/i.test(typed)) return { decision: "allow", scope: "session" };
  return /^q(uit)?$/i.test(typed) ? { decision: "deny", endTurn: true } : { decision: "deny" };
}
