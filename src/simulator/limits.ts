/** The limits that Cursor's service is reported to have, and the errors that it gives for them. */
import { Code, ConnectError } from "@connectrpc/connect";

const MAX_MESSAGE_BYTES = 1_000_000;
const MAX_SEEDED_MESSAGES = 207;
const MAX_TOOLS = 330;

export function checkMessageSize(text: string): void {
  if (Buffer.byteLength(text) > MAX_MESSAGE_BYTES) throw vagueError(Code.InvalidArgument);
}

export function checkSeededCount(count: number): void {
  if (count > MAX_SEEDED_MESSAGES) throw vagueError(Code.InvalidArgument);
}

export function checkToolCount(count: number): void {
  if (count > MAX_TOOLS) throw vagueError(Code.ResourceExhausted);
}

/** An error that names no cause, so that a client cannot come to rely on wording that the service may not have. */
function vagueError(code: Code): ConnectError {
  return new ConnectError("Error", code);
}
