// TOML. A setting is either a value at the top level, or a whole table.
import { isDeepStrictEqual } from "node:util";
import { type AST, getStaticTOMLValue, ParseError, parseTOML } from "toml-eslint-parser";
import { type Format, isTable, lineEndOf, type Path, removeLines, splice, valueAt } from "./format.ts";

type Definition = AST.TOMLKeyValue | AST.TOMLTable;

export const TOML_FORMAT: Format = {
  blank: "",

  parse: (text) => getStaticTOMLValue(treeOf(text)),

  set(text, path, value) {
    const found = definitionOf(text, path);
    if (found?.type === "TOMLKeyValue") return splice(text, ...found.value.range, tomlValue(value));
    if (!isTable(value)) return addToTop(text, `${path.join(".")} = ${tomlValue(value)}`);
    const table = [`[${path.join(".")}]`, ...pairsOf(value)].join(lineEndOf(text));
    return found ? splice(text, ...found.range, table) : addTable(text, table);
  },

  restore(text, path, original) {
    const [now, was] = [definitionOf(text, path), definitionOf(original, path)];
    if (now && !was) {
      const rest = removeLines(text, ...now.range);
      return now.type === "TOMLTable" ? removeBlankLine(rest, text, now) : rest;
    }
    if (!was) return text;
    const source = original.slice(...was.range);
    if (!now) return was.type === "TOMLTable" ? addTable(text, source) : addToTop(text, source);
    return splice(text, ...now.range, source);
  },
};

/** Strings, numbers and booleans are written as JSON's are. Keys must be bare words. */
export function tomlValue(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(tomlValue).join(", ")}]`;
  return isTable(value) ? `{ ${pairsOf(value).join(", ")} }` : JSON.stringify(value);
}

function pairsOf(table: object): string[] {
  return Object.entries(table).map(([key, value]) => `${key} = ${tomlValue(value)}`);
}

function treeOf(text: string): AST.TOMLProgram {
  try {
    return parseTOML(text, { tomlVersion: "1.1" });
  } catch (caught) {
    if (!(caught instanceof ParseError)) throw caught;
    throw new SyntaxError(`${caught.message.toLowerCase()} on line ${caught.lineNumber}`);
  }
}

/** The one table or pair that defines a setting. */
function definitionOf(text: string, path: Path): Definition | undefined {
  const tree = treeOf(text);
  const keysOf = (pair: AST.TOMLKeyValue): string[] => getStaticTOMLValue(pair.key);
  const all = tree.body[0].body.flatMap((node): { node: Definition; keys: readonly unknown[] }[] =>
    node.type === "TOMLKeyValue"
      ? [{ node, keys: keysOf(node) }]
      : node.resolvedKey.length >= path.length
        ? [{ node, keys: node.resolvedKey }]
        : node.body.map((pair) => ({ node: pair, keys: [...node.resolvedKey, ...keysOf(pair)] })),
  );
  const [first, ...others] = all.filter(({ keys }) => keys.slice(0, path.length).every((key, at) => key === path[at]));
  if (!first || (others.length === 0 && isDeepStrictEqual(first.keys, path))) return first?.node;
  const name = path.join(".");
  throw new SyntaxError(
    valueAt(getStaticTOMLValue(tree), path) === undefined
      ? `${first.keys.join(".")} is written on one line, where ${name} cannot be added. Give it [headers]`
      : `${name} is not defined in one place. Remove it, or put all of it under [${name}]`,
  );
}

/** After the last pair that comes before any table. With none, first, but for an editor's `#:schema` line. */
function addToTop(text: string, pair: string): string {
  const last = treeOf(text).body[0].body.findLast(({ type }) => type === "TOMLKeyValue");
  const anchor = last?.range[1] ?? (text.startsWith("#:") ? 0 : undefined);
  if (anchor === undefined) return pair + lineEndOf(text) + text;
  const end = anchor + text.slice(anchor).search(/\r?\n|$/);
  return splice(text, end, end, lineEndOf(text) + pair);
}

/** At the end, after a blank line. The file ends in a line end only if it did. */
function addTable(text: string, table: string): string {
  const lineEnd = lineEndOf(text);
  const end = text.search(/\r?\n$|$/);
  return splice(text, end, end, lineEnd + lineEnd + table);
}

/** Takes out the blank line that stood before a table which has been removed from `text`. */
function removeBlankLine(rest: string, text: string, { range: [start] }: AST.TOMLTable): string {
  const [, first = "", second = ""] = /(\r?\n)(\r?\n)$/.exec(text.slice(Math.max(0, start - 4), start)) ?? [];
  const end = start - second.length;
  return /^(\r?\n|$)/.test(rest.slice(end)) ? splice(rest, end - first.length, end) : rest;
}
