import type { MessageInitShape } from "@bufbuild/protobuf";
import type { ToolCall_WebSearch_ResultSchema } from "../wire/gen/agent/v1/interaction_pb.ts";
import type { Outcome, Page, SearchOptions } from "./types.ts";

interface SearchEnding {
  /** What the client is shown. */
  readonly result: NonNullable<MessageInitShape<typeof ToolCall_WebSearch_ResultSchema>["result"]>;
  /** What the model reads. */
  readonly outcome: Outcome;
}

/** How a web search ends, given the client's verdict on it. */
export function searchEnding(
  verdict: Outcome,
  pages: readonly Page[],
  { asLinks, error }: SearchOptions,
): SearchEnding {
  if (verdict.refused) return { result: { case: "rejected", value: { reason: verdict.text } }, outcome: verdict };
  if (error) return { result: { case: "error", value: { reason: error } }, outcome: { refused: true, text: error } };
  const links = pages.map(({ title, url, text = "" }, at) => `${at + 1}. [${title}](${url})\n${text}`).join("\n");
  const references = asLinks
    ? [{ title: "Web search results", chunk: links }]
    : pages.map(({ title, url, text }) => ({ title, url, chunk: text }));
  return { result: { case: "success", value: { references } }, outcome: { refused: false, text: links } };
}
