// Reads the README and the docs as a Markdown renderer does.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { marked } from "marked";
import { ROOT } from "./command.ts";

/** The anchor that GitHub gives a heading. */
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");

/** A page's anchors, the addresses of its links and images, and its code blocks with the anchor above each. */
export function readPage(path: string) {
  const page = { anchors: [], links: [], blocks: [] };
  marked.walkTokens(marked.lexer(readFileSync(join(ROOT, path), "utf8")), (token) => {
    if (token.type === "heading") page.anchors.push(anchorOf(token.text));
    if (token.type === "link" || token.type === "image") page.links.push(token.href);
    if (token.type === "code") page.blocks.push({ anchor: page.anchors.at(-1), code: token.text });
  });
  return page;
}

/** The code blocks directly under a heading, such as `docs/api.md#gemini`. */
export function examples(address: string): string[] {
  const [path, anchor] = address.split("#");
  const blocks = readPage(path).blocks.filter((block) => block.anchor === anchor);
  if (blocks.length === 0) throw new Error(`There is no example at ${address}.`);
  return blocks.map(({ code }) => code);
}
