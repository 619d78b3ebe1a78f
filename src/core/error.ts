import { inspect } from "node:util";

/** Every code, with whether the same request may succeed if it is sent again. */
const RETRYABLE = {
  /** The request is malformed, or asks for something that cannot be done. */
  invalid_request: false,
  /** The request is past one of the stated size limits. */
  too_large: false,
  /** The gateway's key, or the account's credential, is missing or wrong. */
  unauthenticated: false,
  /** The account may not do this. */
  forbidden: false,
  not_found: false,
  model_not_found: false,
  /** The thing is not in a state that allows this. */
  conflict: false,
  /** The conversation does not fit. Clients answer this by compacting. */
  overflow: false,
  rate_limited: true,
  /** Upstream ran out of something and did not say what. Near a full context, the turn driver makes it `overflow`. */
  exhausted: true,
  /** The account's allowance is spent, or its plan or its bill stands in the way. */
  quota: false,
  /** A safeguard of ours ended a runaway. */
  breaker: false,
  /** We have no room for another run. */
  busy: true,
  /** Upstream could not be reached, or the connection broke. */
  unavailable: true,
  /** Upstream, or whoever owed it an answer, stayed silent for too long. */
  timeout: true,
  /** Upstream no longer accepts the checkpoint that the run started from. */
  conversation_lost: true,
  /** The model did not produce what the request demanded. */
  invalid_output: false,
  /** Any other upstream failure, in upstream's own words. */
  upstream: true,
  internal: false,
} as const satisfies Record<string, boolean>;

export type ErrorCode = keyof typeof RETRYABLE;

interface ErrorDetails {
  /** The request field at fault, as a path such as `messages[2].content`. */
  readonly field?: string;
  /** Overrides the code's usual hint. */
  readonly retryable?: boolean;
  readonly retryAfterSeconds?: number;
  readonly cause?: unknown;
}

/** The one error class. Its message is written for the user, and may quote their request, so it is not logged. */
export class CaretgateError extends Error {
  override readonly name = "CaretgateError";
  readonly code: ErrorCode;
  readonly retryable: boolean;
  readonly field: string | undefined;
  readonly retryAfterSeconds: number | undefined;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, { cause: details.cause });
    this.code = code;
    this.retryable = details.retryable ?? RETRYABLE[code];
    this.field = details.field;
    this.retryAfterSeconds = details.retryAfterSeconds;
  }

  /** Normalises anything caught. What is not already ours is a bug, and keeps its details in `cause`. */
  static from(caught: unknown): CaretgateError {
    if (caught instanceof CaretgateError) return caught;
    const cause = caught || new Error(`${caught} was thrown`);
    return new CaretgateError("internal", "Caretgate failed unexpectedly. Its log has the details.", { cause });
  }
}

export interface ErrorLog {
  error(details: { err: unknown }, message: string): void;
}

/** `CaretgateError.from`, for an error that goes no further: it logs a bug's details, as the message promises. */
export function logIfBug(log: ErrorLog | undefined, caught: unknown, message: string): CaretgateError {
  const error = CaretgateError.from(caught);
  if (error.code === "internal") log?.error({ err: error.cause ?? error }, message);
  return error;
}

/** The stacks of an error and its causes, as text. Their other fields can hold keys. */
export function traceOf(caught: unknown, depth = 5): string {
  if (!(caught instanceof Error)) return typeof caught === "string" ? caught : inspect(caught, { depth: 0 });
  const trace = caught.stack ?? String(caught);
  return caught.cause && depth > 0 ? `${trace}\nCaused by: ${traceOf(caught.cause, depth - 1)}` : trace;
}

/** What to show where there is no log: the message, or for a bug its details. */
export function explainWithoutLog(error: CaretgateError): string {
  return error.code === "internal" ? `This is a bug in Caretgate. ${traceOf(error.cause ?? error)}` : error.message;
}

export const OVERFLOW_WORDING = "prompt is too long";

/** Clients match this exact wording to decide that they should compact. */
export function overflowError(tokens: number, maximum: number): CaretgateError {
  return new CaretgateError(
    "overflow",
    `${OVERFLOW_WORDING}: ${Math.max(tokens, maximum + 1)} tokens > ${maximum} maximum`,
  );
}

export function hasOverflowWording({ message }: CaretgateError): boolean {
  return /^prompt is too long: \d+ tokens > \d+ maximum/.test(message);
}

export function invalidField(field: string, problem: string): CaretgateError {
  return new CaretgateError("invalid_request", `${field}: ${problem}`, { field });
}

export function databaseDown(cause?: unknown): CaretgateError {
  return new CaretgateError("unavailable", "The database cannot be reached.", { cause, retryAfterSeconds: 2 });
}

export function shuttingDown(): CaretgateError {
  return new CaretgateError("busy", "The gateway is shutting down.", { retryAfterSeconds: 5 });
}
