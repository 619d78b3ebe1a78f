import { CaretgateError } from "../core/error.ts";
import type { Verdict } from "./policy.ts";

export function denial(subject: string, { reason }: Verdict): string {
  return `${subject} was denied by policy.${reason ? ` ${reason}` : ""}`;
}

/** Throws unless the verdict allows. There is nobody to ask about a message or a response. */
export async function enforce(pending: Promise<Verdict>, subject: string): Promise<void> {
  const verdict = await pending;
  if (verdict.action !== "allow") throw new CaretgateError("forbidden", denial(subject, verdict));
}
