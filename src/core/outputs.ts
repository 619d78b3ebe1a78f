import type { Output, Reply } from "./dialect.ts";

/** A whole reply as a stream would have shown it: the reasoning, and then the text with each search in its place. */
export function outputsOf({ reasoning, text, searches }: Reply): Output[] {
  const outputs: Output[] = [{ type: "reasoning", text: reasoning }];
  let from = 0;
  for (const search of searches) {
    outputs.push({ type: "text", text: text.slice(from, search.at) }, search);
    from = search.at;
  }
  outputs.push({ type: "text", text: text.slice(from) });
  return outputs.filter((output) => output.type === "search" || output.text !== "");
}
