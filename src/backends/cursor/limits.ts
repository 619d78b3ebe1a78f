import type { RunRequest } from "../../core/backend.ts";
import { CaretgateError, overflowError } from "../../core/error.ts";
import { BYTES_PER_TOKEN, estimatePrompt } from "../../core/usage.ts";
import { type Failure, losesConversation } from "./errors.ts";

// Cursor documents none of these figures. They are what other clients report.
const MESSAGE_BYTES_KNOWN_TO_PASS = 850_000;
const MAX_MESSAGE_BYTES = 1_000_000;
const MAX_TOOLS = 330;
const MAX_TOOL_BYTES = 120_000;
/** Below this many tokens, running out of something is not taken for a full context. */
const FAR_FROM_FULL = 100_000;

/** The error for a message that is too large to be worth sending. */
export function oversized(text: string): CaretgateError | undefined {
  return overflowPast(MAX_MESSAGE_BYTES, text);
}

/** A run that Cursor turned down before any output. */
interface Rejection {
  readonly error: CaretgateError;
  readonly failure: Failure;
  readonly request: RunRequest;
  readonly text: string;
  /** The size of the conversation that the run resumed. */
  readonly earlierTokens: number;
  /** Cursor asked for a blob that the checkpoint does not have. */
  readonly lacksBlobs?: boolean;
}

/** Cursor does not say why it turned a run down, so this names the likely cause. Specific errors pass unchanged. */
export function explainRejection({
  error,
  failure,
  request,
  text,
  earlierTokens,
  lacksBlobs,
}: Rejection): CaretgateError {
  if (request.resume && losesConversation(error, failure, lacksBlobs))
    return new CaretgateError("conversation_lost", error.message);
  const invalid = error.code === "upstream" && failure.code === "invalid_argument";
  if (!invalid && error.code !== "exhausted") return error;
  const overflow = invalid ? overflowPast(MESSAGE_BYTES_KNOWN_TO_PASS, text) : undefined;
  if (overflow) return overflow;

  const { tools } = request;
  const bytes = Buffer.byteLength(JSON.stringify(tools));
  if (tools.length <= MAX_TOOLS && bytes <= MAX_TOOL_BYTES) return error;
  const message =
    `This request has ${tools.length} tools in ${bytes} bytes, and Cursor is known to take only ${MAX_TOOLS} tools ` +
    `or ${MAX_TOOL_BYTES} bytes of them. Send fewer. ${error.message}`;
  const mayBeFull = !invalid && earlierTokens + estimatePrompt(request, []) >= FAR_FROM_FULL;
  return new CaretgateError(mayBeFull ? "exhausted" : "invalid_request", message, { field: "tools" });
}

function overflowPast(limit: number, text: string): CaretgateError | undefined {
  const bytes = Buffer.byteLength(text);
  return bytes > limit ? overflowError(Math.ceil(bytes / BYTES_PER_TOKEN), limit / BYTES_PER_TOKEN) : undefined;
}
