import { z } from "zod";
import type { Archive } from "../../core/dialect.ts";
import { CaretgateError, invalidField } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import { lenientList } from "../common/content.ts";
import { type Item, item } from "./schema.ts";
import { settingsOf } from "./settings.ts";
import type { Outcome, ResponseBody } from "./wire.ts";

/** What the archive holds for a response, in this API's own shapes. `input` is only what that request added. */
export type StoredResponse = {
  readonly input: readonly unknown[];
  /** Those stored by release 0.1.0 lack some fields. */
  readonly response: Omit<Outcome, "completed_at" | "access_programs"> & Partial<ResponseBody>;
} & Partial<Pick<ResponseBody, "instructions" | "tools" | "text">>;

/** The settings that are large, and the same in each round of a loop, are kept beside the response and not in it. */
export function putResponse(archive: Archive, previousId: string | undefined, record: StoredResponse): Promise<void> {
  const { instructions, tools, text, ...response } = record.response;
  return archive.put(response.id, previousId, { input: record.input, response }, { instructions, tools, text });
}

/** The part of a stored response that a later one goes on from. */
export interface Turn extends Pick<StoredResponse, "input"> {
  readonly response: Pick<Outcome, "id" | "output">;
}

export function wholeResponse({ input: _, response, ...settings }: StoredResponse): ResponseBody {
  const { usage, status, created_at } = response;
  return {
    completed_at: status === "completed" ? created_at : null,
    access_programs: null,
    ...response,
    ...settingsOf({ ...response, ...settings }, true),
    usage: usage && {
      ...usage,
      input_tokens_details: {
        ...usage.input_tokens_details,
        cache_write_tokens: usage.input_tokens_details.cache_write_tokens ?? 0,
      },
    },
  };
}

const MAX_REFERENCED_CHARACTERS = 32_000_000;

const storedItems = z.object({ previous_response_id: lenientList(item) });
/** A loop is given the same turns in each round, and parses only the new one. */
const parsedTurns = new WeakMap<Turn, readonly Item[]>();

/** An item's id holds its response's, so that a reference to it needs no index. */
export function itemId(prefix: string, responseId: string, index: number): string {
  return `${prefix}_${responseId.replace("resp_", "")}_${index}`;
}

/** The request's own items as it sent them, with stored items in place of references to them. */
export async function ownItems(archive: Archive, parsed: readonly Item[], raw: readonly unknown[]): Promise<Resolved> {
  const items = [...parsed];
  const input = [...raw];
  const responses = new Map<string, Turn | undefined>();
  const newestIndex = parsed.findLastIndex(
    (one) => one.type.endsWith("_output") || (one.type === "message" && one.role === "user"),
  );
  let characters = 0;
  for (const [index, reference] of parsed.entries()) {
    if (reference.type !== "item_reference") continue;
    const [, hex, position] = reference.id.split("_");
    const id = `resp_${hex}`;
    if (!responses.has(id)) responses.set(id, (await archive.get(id)) as Turn | undefined);
    const stored = responses.get(id)?.response.output[Number(position)];
    // An item that has expired is in the past of every later request, so it is left for the decoder to note.
    if (!stored && index < newestIndex) continue;
    if (!stored) throw invalidField(`input[${index}].id`, `no item "${reference.id}" is stored`);
    characters += JSON.stringify(stored).length;
    if (characters > MAX_REFERENCED_CHARACTERS)
      throw new CaretgateError("too_large", "The referenced items are too large.");
    input[index] = stored;
    items[index] = parseBody(item, stored);
  }
  return { items, input };
}

interface Resolved {
  readonly items: readonly Item[];
  readonly input: readonly unknown[];
}

/** Everything said up to and including an earlier response. */
export async function earlierItems(archive: Archive, id: string): Promise<readonly Item[]> {
  const chain = (await archive.chain(id)) as readonly Turn[] | undefined;
  if (!chain) throw notStored(id, "previous_response_id");
  return chain.flatMap(itemsOf);
}

function itemsOf(turn: Turn): readonly Item[] {
  let items = parsedTurns.get(turn);
  if (!items) {
    items = parseBody(storedItems, {
      previous_response_id: [...turn.input, ...turn.response.output],
    }).previous_response_id;
    parsedTurns.set(turn, items);
  }
  return items;
}

export function notStored(id: string, field?: string): CaretgateError {
  const why = "It, or one that it follows from, was made with store: false, was deleted or has expired";
  return new CaretgateError("not_found", `The response "${id}" is not stored. ${why}.`, { field });
}
