// JSON, with comments and trailing commas. The parser's own `modify` reformats its neighbours, so it cannot be undone.
import jsonc, { type Node, type ParseError } from "jsonc-parser";
import { type Format, lineEndOf, type Path, splice } from "./format.ts";

export const JSON_FORMAT: Format = {
  blank: "{}\n",

  parse: (text) => structuredClone(jsonc.getNodeValue(rootOf(text))),

  set: (text, path, value) => put(text, path, (margin, unit) => layOut(text, value, margin, unit)),

  restore(text, path, original) {
    const root = rootOf(original);
    const was = find(root, path);
    if (was) return put(text, path, () => sourceOf(original, was));
    const property = find(rootOf(text), path)?.parent;
    if (!property) return text;

    const rest = remove(text, property);
    // An object that was made or opened up for the setting goes back to how it was.
    const outer = path.slice(0, -1);
    const [now, then] = [find(rootOf(rest), outer), find(root, outer)];
    const isEmptied = now && /^{\s*}$/.test(sourceOf(rest, now)) && !then?.children?.length;
    return isEmptied ? JSON_FORMAT.restore(rest, outer, original) : rest;
  },
};

function rootOf(text: string): Node {
  const errors: ParseError[] = [];
  const root = jsonc.parseTree(text, errors, { allowTrailingComma: true });
  const [error] = errors;
  if (error) {
    const problem = jsonc.printParseErrorCode(error.error).replace(/\B[A-Z]/g, " $&");
    throw new SyntaxError(`${problem.toLowerCase()} on line ${text.slice(0, error.offset).split("\n").length}`);
  }
  if (root?.type !== "object") throw new SyntaxError("it is not a JSON object");
  return root;
}

/** Of two properties with one name, the last counts. */
function find(root: Node, path: Path): Node | undefined {
  return path.reduce<Node | undefined>(
    (node, key) =>
      node?.type === "object"
        ? node.children?.findLast(({ children }) => children?.[0]?.value === key)?.children?.[1]
        : undefined,
    root,
  );
}

function sourceOf(text: string, { offset, length }: Node): string {
  return text.slice(offset, offset + length);
}

/** `spell` gives the value's text, for a line with that margin in a file that indents by that unit. */
function put(text: string, path: Path, spell: (margin: string, unit: string) => string): string {
  const root = rootOf(text);
  const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const node = find(root, path);
  if (node) return splice(text, node.offset, node.offset + node.length, spell(unit.repeat(path.length), unit));

  const outer = path.slice(0, -1);
  const object = find(root, outer);
  if (!object) return put(JSON_FORMAT.set(text, outer, {}), path, spell);
  if (object.type !== "object") throw new SyntaxError(`${outer.join(".")} is not an object`);

  // A new property goes first, where no line of the user's needs a comma added.
  const [lineEnd, margin, inside] = [lineEndOf(text), unit.repeat(path.length), object.offset + 1];
  const property = `${lineEnd}${margin}${JSON.stringify(path.at(-1))}: ${spell(margin, unit)}`;
  if (object.children?.length) return splice(text, inside, inside, `${property},`);
  const closing = sourceOf(text, object) === "{}" ? lineEnd + unit.repeat(outer.length) : "";
  return splice(text, inside, inside, property + closing);
}

function layOut(text: string, value: unknown, margin: string, unit: string): string {
  return JSON.stringify(value, null, unit).replaceAll("\n", lineEndOf(text) + margin);
}

/** Takes out a property with the space before it, and the comma that follows it or else the one that precedes it. */
function remove(text: string, property: Node): string {
  const end = property.offset + property.length;
  const siblings = property.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(property) - 1];
  const start = text.slice(0, property.offset).trimEnd().length;
  // After a line comment, the line end has to stay unless another follows.
  const isAfterComment = endsInLineComment(text.slice(0, start)) && !/^,?[ \t]*\r?\n/.test(text.slice(end));
  const from = isAfterComment ? property.offset : start;

  const next = commaAt(text, end);
  if (next !== undefined) return splice(splice(text, next, next + 1), from, end);
  const last = previous && commaAt(text, previous.offset + previous.length);
  const rest = splice(text, from, end);
  return last === undefined ? rest : splice(rest, last, last + 1);
}

function endsInLineComment(text: string): boolean {
  const ends: number[] = [];
  jsonc.visit(text, { onComment: (offset, length) => text.startsWith("//", offset) && ends.push(offset + length) });
  return ends.includes(text.length);
}

/** Where the next token is, if it is a comma. */
function commaAt(text: string, position: number): number | undefined {
  const scanner = jsonc.createScanner(text, true);
  scanner.setPosition(position);
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}
