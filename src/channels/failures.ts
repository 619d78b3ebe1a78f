// What is made of a failure in a channel's code.
import { CaretgateError } from "../core/error.ts";
import { redacted } from "../files/user-code.ts";

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 5 * 60_000;

/** A channel may have been made by another copy of this package, whose errors are not of our class. */
export function errorOf(caught: unknown): CaretgateError {
  if (!(caught instanceof Error && caught.name === "CaretgateError")) return CaretgateError.from(redacted(caught));
  const { code, message, field, retryable, retryAfterSeconds, cause } = caught as CaretgateError;
  return new CaretgateError(code, message, { field, retryable, retryAfterSeconds, cause });
}

/** Doubles with each failure in a row, and is never less than the service has asked for. */
export function waitAfter(failures: number, error?: CaretgateError): number {
  const backoff = Math.min(FIRST_WAIT_MS * 2 ** failures, LONGEST_WAIT_MS);
  return Math.ceil(Math.max(backoff, (error?.retryAfterSeconds ?? 0) * 1000));
}
