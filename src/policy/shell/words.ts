// The words of Bash's syntax tree.
import { type CommandArgument, forEachChild, type Redirect, type SyntaxNode } from "unbash";
import { type Folders, literal, type Redirection, type Word } from "./line.ts";

const HARMLESS_TARGET = /^\/dev\/(null|stdin|stdout|stderr|fd\/[012])$/;
/** `"$(cat <<'END' … END)"`, the usual way to pass a commit's message. Old Bash would expand a `$` or a backquote in it. */
const QUOTED_TEXT = /^"\$\(cat <<'(\w+)'\n([^$`"]*?)\n\1\n *\)"$/;

export function wordOf(word: CommandArgument): Word {
  const { text } = word;
  const quoted = quotedText(word);
  if (quoted !== undefined) return { text, value: quoted, fixed: true };
  return { text, value: word.type === "Word" ? word.value : text, fixed: isFixed(word) };
}

/** The text that a word stands for, if it only passes a here-document through `cat`. */
export function quotedText(node: SyntaxNode): string | undefined {
  const [, end = "", body] = (node.type === "Word" && QUOTED_TEXT.exec(node.text)) || [];
  // Bash also ends the document at a line that only starts with the delimiter, if a `)` follows.
  return body?.split("\n").some((line) => line.startsWith(end)) ? undefined : body?.replace(/\n+$/, "");
}

function isFixed(node: SyntaxNode): boolean {
  let fixed = /^(Word|Assignment|Literal|(Single|Double|AnsiC)Quoted)$/.test(node.type);
  forEachChild(node, (child) => {
    fixed &&= isFixed(child);
  });
  return fixed;
}

/** The path that a word names, and whether that is only a guess. */
export function pathOf({ text, value, fixed }: Word): Pick<Redirection, "path" | "guessed"> {
  // A quoted `~` is a file's name, and `~name` is someone's home.
  const path = value.startsWith("~") && !text.startsWith("~/") ? `./${value}` : value;
  return { path, guessed: !fixed || /^~(?!\/)/.test(text) };
}

export function redirectionsOf({ operator, target }: Redirect, folders: Folders): Redirection[] {
  const word = target ? wordOf(target) : { ...literal(""), fixed: false };
  const isDescriptor = operator.endsWith("&") && /^(\d+-?|-)$/.test(word.value);
  if (word.fixed && (HARMLESS_TARGET.test(word.value) || isDescriptor)) return [];
  // What runs at the other end of `< <(…)` is judged as a command.
  if (target?.parts?.length === 1 && target.parts[0]?.type === "ProcessSubstitution") return [];
  const tools = [
    ...(operator.includes("<") ? ["read" as const] : []),
    ...(operator.includes(">") ? ["write" as const] : []),
  ];
  return tools.map((tool) => ({ tool, ...pathOf(word), folders }));
}

/** A node and all that is below it. */
export function nodesOf(root: SyntaxNode): SyntaxNode[] {
  const nodes = [root];
  for (const node of nodes) forEachChild(node, (child) => void nodes.push(child));
  return nodes;
}
