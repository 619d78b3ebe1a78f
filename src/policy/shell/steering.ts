// Commands that only steer the others in their line: they run nothing, print nothing and change no file.
import type { Command } from "unbash";
import { joined, type Word } from "./line.ts";
import { isNumber, isScriptsOwn, type Numbers } from "./variables.ts";
import { pathOf, wordOf } from "./words.ts";
import type { Run } from "./wrappers.ts";

const SET_OPTIONS = /^( [-+][eux]+| [-+][eux]*o (errexit|nounset|pipefail|xtrace))+$/;
const COMPARISON = /^(==?|!=|-(eq|ne|lt|le|gt|ge|nt|ot))$/;

export function onlySteers(node: Command, numbers: Numbers): boolean {
  const assignments = node.prefix.filter((part) => part.type === "Assignment");
  if (!node.name) {
    return assignments.every(({ name }) => isScriptsOwn(name));
  }
  if (assignments.length > 0) return false;
  const args = node.args.map((arg) => ({ ...wordOf(arg), isNumber: isNumber(arg, numbers) }));
  switch (node.name.text) {
    case "true":
    case "false":
    case ":":
      return true;
    case "exit":
    case "break":
    case "continue":
    case "wait":
      return args.every(({ isNumber }) => isNumber);
    case "set":
      return SET_OPTIONS.test(` ${joined(args, "text")}`);
    case "test":
      return isPlainTest(args);
    case "[":
      return isPlainTest(args.slice(0, -1));
    default:
      return false;
  }
}

/** With `-v`, a test evaluates a subscript. So a word that is expanded has to stand where no operator can. */
function isPlainTest(args: readonly (Word & { readonly isNumber: boolean })[]): boolean {
  if (args.some(({ value }) => /^-[vR]$/.test(value))) return false;
  if (args.every(({ fixed }) => fixed)) return true;
  const test = args[0]?.text === "!" ? args.slice(1) : args;
  const isOneWord = test.every(({ text, fixed, isNumber }) => fixed || isNumber || /^"[^"@]*"$/.test(text));
  const operator = test.at(-2)?.text ?? "";
  return isOneWord && (test.length === 2 ? /^-[a-z]$/i.test(operator) : test.length === 3 && COMPARISON.test(operator));
}

/** Whether a run is `bash -c SCRIPT` and no more. Other shells read a script differently. */
export function onlyRunsScript({ assignments, words }: Run): boolean {
  return (
    assignments.length === 0 &&
    words.length === 3 &&
    /^bash -[eux]*c[eux]* [^-+]/.test(joined(words)) &&
    words.slice(0, 2).every(({ text }) => /^[\w-]+$/.test(text))
  );
}

/** The folder that a `cd` or a `pushd` goes to, if it is written out. */
export function destinationOf({ assignments, words: [name, ...args] }: Run): string | undefined {
  if (assignments.length > 0 || !/^(cd|pushd)$/.test(name?.text ?? "")) return undefined;
  const [operand, ...extra] = name?.text === "cd" && /^-[-LP]$/.test(args[0]?.text ?? "") ? args.slice(1) : args;
  if (!operand || extra.length > 0 || /^([-+]|$)/.test(operand.value)) return undefined;
  const { path, guessed } = pathOf(operand);
  return guessed ? undefined : path;
}
