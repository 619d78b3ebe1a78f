// A `compaction` item holds its own summary, so nothing is stored for it, and any node can read it.
import type {
  CompactedResponse,
  ResponseCompactionItem,
  ResponseInputMessageItem,
} from "openai/resources/responses/responses";
import type { Reply } from "../../core/dialect.ts";
import { newId } from "../../core/ids.ts";
import { unixTime } from "../common/wire.ts";
import type { Item } from "./schema.ts";
import { encodeUsage } from "./wire.ts";

/** What follows this is the summary in base64. It is not encrypted: the client has the whole history anyway. */
const OWN = "caretgate.summary.";
const LEAD = "The earlier part of this conversation was compacted. This is your summary of it:\n\n";
const FOREIGN = "[An earlier part of this conversation was compacted by another provider, and cannot be read.]";
/** Items that a client may put among its instructions, and that do not begin the conversation. */
const ASIDES = new Set<Item["type"]>([
  "additional_tools",
  "current_time_reminder",
  "configuration_update",
  "unsupported",
]);

/** OpenAI's type for the output allows only the assistant's messages, though its service sends others. */
type Compacted = Omit<CompactedResponse, "output"> & {
  readonly output: readonly (
    | Required<Pick<ResponseInputMessageItem, "id" | "type" | "status" | "role" | "content">>
    | ResponseCompactionItem
  )[];
};

export function compactionItem(id: string, summary: string): ResponseCompactionItem {
  return { id, type: "compaction", encrypted_content: OWN + Buffer.from(summary).toString("base64url") };
}

/** The input for the next request: the instructions that led the history, and the summary of the rest. */
export function compactedResponse(history: readonly Item[], { text, usage }: Reply): Compacted {
  const instructions = preamble(history).flatMap((item) => {
    if (item.type !== "message" || (item.role !== "system" && item.role !== "developer")) return [];
    const texts =
      typeof item.content === "string"
        ? [item.content]
        : item.content.flatMap((part) => ("text" in part ? [part.text] : []));
    const content = texts.map((text) => ({ type: "input_text" as const, text }));
    return [{ id: newId("msg_"), type: "message" as const, status: "completed" as const, role: item.role, content }];
  });
  return {
    id: newId("resp_"),
    object: "response.compaction",
    created_at: unixTime(),
    output: [...instructions, compactionItem(newId("cmp_"), text)],
    usage: encodeUsage(usage),
  };
}

/**
 * Puts a message in place of each `compaction` item. Items that a client has kept before one stay.
 * A history that still has the trigger as well, as a chain of responses does, starts again from the summary.
 */
export function withSummaries(items: readonly Item[]): readonly Item[] {
  if (!items.some(({ type }) => type === "compaction")) return items;
  const start = items.findLastIndex(
    ({ type }, at) => type === "compaction" && items[at - 1]?.type === "compaction_trigger",
  );
  const current = start < 0 ? items : [...preamble(items), ...items.slice(start)];
  return current.map((item): Item => {
    if (item.type !== "compaction") return item;
    const content = item.encrypted_content ?? "";
    const isOwn = content.startsWith(OWN);
    const text = isOwn ? LEAD + Buffer.from(content.slice(OWN.length), "base64url").toString() : FOREIGN;
    return { type: "message", role: "user", content: text };
  });
}

/** The instructions and tools that come before the conversation. */
function preamble(items: readonly Item[]): readonly Item[] {
  const end = items.findIndex((item) =>
    item.type === "message" ? item.role === "user" || item.role === "assistant" : !ASIDES.has(item.type),
  );
  return end < 0 ? items : items.slice(0, end);
}
