// Many clients drop the id of a call, but all must send back its `thoughtSignature`. So ours is the id, in base64.
import { isOwnCallId } from "../../core/ids.ts";

export function signatureOf(callId: string): string {
  return Buffer.from(callId).toString("base64");
}

/** Gives nothing for a signature of Google's, or a client's placeholder. */
export function callIdIn(signature: string): string | undefined {
  const id = Buffer.from(signature, "base64").toString();
  return isOwnCallId(id) ? id : undefined;
}
