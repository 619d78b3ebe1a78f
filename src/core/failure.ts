import { getSystemErrorMap } from "node:util";
import { CaretgateError } from "./error.ts";

/** Something that the user can put right. The command prints it as one line and exits with status 1. */
export function failure(message: string): CaretgateError {
  return new CaretgateError("invalid_request", message);
}

export function hasCode(caught: unknown, code: string): boolean {
  return caught instanceof Error && "code" in caught && caught.code === code;
}

/** Words an operating system error as "Cannot <action>: <reason>." Any other error is returned as it is. */
export function systemFailure(action: string, caught: unknown): unknown {
  if (!(caught instanceof Error && "errno" in caught)) return caught;
  const reason = getSystemErrorMap().get(Number(caught.errno))?.[1] ?? caught.message;
  return failure(`Cannot ${action}: ${reason}.`);
}
