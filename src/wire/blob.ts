import { createHash } from "node:crypto";

/** The id under which a conversation's blob is stored and asked for. */
export function blobId(data: Uint8Array): Buffer {
  return createHash("sha256").update(data).digest();
}
