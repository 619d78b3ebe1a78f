/** Cursor's own web search, which its servers run once we approve. */
import type { Search, Source } from "../../core/backend.ts";
import type { ToolCall_WebSearch, ToolCall_WebSearch_Reference } from "../../wire/gen/agent/v1/interaction_pb.ts";
import type { Outgoing } from "./link.ts";

/** A Markdown link that is no image. Its address may hold a pair of parentheses, as Wikipedia's do. */
const LINK = /(?<!!)\[((?:[^[\]\n]|\[[^[\]\n]*\]){1,500})\]\((https?:\/\/(?:[^\s()]|\([^\s()]*\)){1,2000})\)/g;

export function approveSearch(id: number): Outgoing {
  const approved = { result: { case: "approved", value: {} } } as const;
  return { case: "response", value: { id, answer: { case: "webSearch", value: approved } } };
}

/** Gives nothing for a search that was refused. */
export function toSearch({ args, result }: ToolCall_WebSearch): Search | undefined {
  const query = args?.searchTerm || undefined;
  const ending = result?.result;
  if (ending?.case === "error") return { type: "search", query, failed: true };
  if (ending?.case !== "success") return undefined;
  const sources = new Map<string, Source>();
  for (const source of ending.value.references.flatMap(sourcesOf)) {
    if (!sources.has(source.url)) sources.set(source.url, source);
  }
  return { type: "search", query, sources: [...sources.values()] };
}

/** The live service is reported to send one reference without a URL, whose text links to the pages. */
function sourcesOf({ title, url, chunk }: ToolCall_WebSearch_Reference): Source[] {
  if (url) return [{ title, url }];
  return Array.from(chunk.matchAll(LINK), ([, title = "", url = ""]) => ({ title, url }));
}
