import { LRUCache } from "lru-cache";
import type { ClientMessage } from "../../core/transcript.ts";
import { HistoryDigest } from "./digest.ts";

const MAX_CHARACTERS = 12_000_000;

/** The latest digest of each recent tool loop, by the id of its first call. */
const recent = new LRUCache<string, HistoryDigest>({ maxSize: MAX_CHARACTERS, sizeCalculation: ({ size }) => size });

/** Digests a history, of which a tool loop's last round has usually digested all but the end. */
export function digestHistory(owner: string, messages: readonly ClientMessage[]): HistoryDigest {
  const first = messages.find((message) => message.role === "tool");
  if (!first) return new HistoryDigest(owner, messages);
  // The id only finds a history to compare with. Two that share one cost each other time, and nothing else.
  const digest = new HistoryDigest(owner, messages, recent.get(first.callId));
  recent.set(first.callId, digest);
  return digest;
}
