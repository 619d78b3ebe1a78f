import { CaretgateError } from "../core/error.ts";
import type { Verdict } from "./policy.ts";

const DENIED = " was denied by policy.";

export function denial(subject: string, { reason }: Verdict): string {
  return `${subject}${DENIED}${reason ? ` ${reason}` : ""}`;
}

/** Tells a policy's denial from a refusal of the account, which has the same code. A stored error has only its words. */
export function isDenial({ code, message }: Pick<CaretgateError, "code" | "message">): boolean {
  return code === "forbidden" && message.includes(DENIED);
}

/** Throws unless the verdict allows. There is nobody to ask about a message or a response. */
export async function enforce(pending: Promise<Verdict>, subject: string): Promise<void> {
  const verdict = await pending;
  if (verdict.action !== "allow") throw new CaretgateError("forbidden", denial(subject, verdict));
}
