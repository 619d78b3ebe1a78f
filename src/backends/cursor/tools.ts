import { hash } from "node:crypto";
import { oncePerList } from "../../core/tool-lists.ts";
import type { Tool } from "../../core/transcript.ts";

/** Cursor's limit is reported to be 12,000 bytes, in a layout that we do not know. Indenting can triple a schema. */
const LONG_LISTING_BYTES = 4000;

/** Gives the name under which Cursor knows a tool. */
export type ToolNamer = (declared: string) => string;

/** Safe names stay as they are. The others get a stand-in that is the same on every run, for the prompt cache's sake. */
export const toolNamer = oncePerList((tools): ToolNamer => {
  const taken = new Set(tools.map(({ name }) => name));
  const standIns = new Map<string, string>();
  for (const { name } of tools) {
    if (/^[A-Za-z0-9_-]{1,64}$/.test(name) && name !== "__proto__") continue;
    const stem = name.replace(/[^A-Za-z0-9_-]/g, "_").slice(0, 55);
    let standIn = name;
    while (taken.has(standIn)) standIn = `${stem}_${hash("sha256", standIn).slice(0, 8)}`;
    taken.add(standIn);
    standIns.set(name, standIn);
  }
  return (declared) => standIns.get(declared) ?? declared;
});

/** What the model is told when it asks for one of Cursor's own tools. */
export function refusalText(names: readonly string[], webSearch = false): string {
  const instead =
    names.length === 0 ? "There are no other tools, so answer in text." : `Use these MCP tools: ${names.join(", ")}.`;
  return `Cursor's built-in tools${webSearch ? ", except for web search," : ""} are switched off here and cannot reach the user's files or shell. ${instead}`;
}

/**
 * Whether Cursor may save search results or the listing of tools to a file, which the model then needs `read` and `grep`
 * for. Other runs do not allow those, since a model may take them for the client's own.
 */
export function maySaveFiles(tools: readonly Tool[], webSearch = false): boolean {
  return webSearch || hasLongListing(tools);
}

const hasLongListing = oncePerList((tools): boolean => {
  let bytes = 0;
  return tools.some((tool) => {
    bytes += Buffer.byteLength(JSON.stringify(tool));
    return bytes > LONG_LISTING_BYTES;
  });
});
