// What is piped into `caretgate run`, as context for its message.
import { once } from "node:events";
import { fstatSync } from "node:fs";
import { isatty } from "node:tty";
import { MAX_MESSAGE_LENGTH } from "../agents/sessions/requests.ts";
import { failure } from "../core/failure.ts";

const PATIENCE_MS = 2000;
/** No encoding that is read takes more bytes for one unit of a string. */
const MAX_BYTES = 3 * MAX_MESSAGE_LENGTH;

/** The message, followed by all of standard input, unless that is a terminal or empty. */
export async function withPipedInput(message: string): Promise<string> {
  if (isatty(0) || !(await hasInput())) return message;
  const chunks: Buffer[] = [];
  let size = 0;
  const hint = setTimeout(() => console.error("Waiting for the end of standard input."), PATIENCE_MS);
  try {
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_BYTES) throw tooLong();
      chunks.push(chunk);
    }
  } finally {
    clearTimeout(hint);
  }
  return withContext(message, Buffer.concat(chunks));
}

export function withContext(message: string, input: Buffer): string {
  // Windows PowerShell saves files as UTF-16. A diff may well hold a few bytes of some other encoding.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[input.toString("hex", 0, 2)] ?? "utf-8";
  const text = new TextDecoder(encoding).decode(input);
  if (text.includes("\0")) throw failure("Standard input is not text.");
  if (!text.trim()) return message;
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  const whole = `${message}\n\nThis input came with the message:\n\n${fence}\n${text.replace(/\r?\n$/, "")}\n${fence}`;
  if (whole.length > MAX_MESSAGE_LENGTH) throw tooLong();
  return whole;
}

/** A program that spawns this one often leaves it a socket that it never writes to, nor closes. A shell's pipe is no socket. */
async function hasInput(): Promise<boolean> {
  // After a plain stat of a pipe, Node stops following links when it resolves the next import.
  if (!fstatSync(0, { bigint: true }).isSocket()) return true;
  try {
    await once(process.stdin, "readable", { signal: AbortSignal.timeout(PATIENCE_MS) });
    return true;
  } catch {
    console.error(`Going on without standard input, which gave nothing in ${PATIENCE_MS / 1000} s.`);
    process.stdin.destroy();
    return false;
  }
}

function tooLong(): Error {
  return failure(`The message and standard input are over the limit of ${MAX_MESSAGE_LENGTH} characters.`);
}
