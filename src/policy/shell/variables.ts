// Bash evaluates a variable's value wherever it wants a number, and `a[$(command)]` is such a value. So arithmetic is
// only plain if each of its variables can hold nothing but a number.
import type { ArithmeticFor, Command, SyntaxNode } from "unbash";
import { nodesOf, wordOf } from "./words.ts";

/** The variables that a script only ever sets to numbers. */
export type Numbers = ReadonlySet<string>;

/** Expansions that always give a number. */
const NUMERIC = /\$[?#$!]|\$\{(#\w+(\[@\])?|PIPESTATUS\[\d\])\}|\$\(date \+%s\)|\$?\b(RANDOM|SECONDS)\b/g;
const SEQUENCE = /^(\{\d+\.\.\d+\}|\$\(seq( \d+){1,3}\))$/;
const OPERATORS = /[\s()+\-*/%<>=!&|^~,?:;]+/;
/** Commands that can set a variable whose name is in their arguments, or in a script. */
const SETTER =
  /^(\.|source|eval|trap|builtin|command|declare|typeset|local|export|readonly|read|readarray|mapfile|getopts|let)$/;

/** By convention, the variables that programs obey are in upper case. These are the exceptions. */
export function isScriptsOwn(name: string): boolean {
  return !/[A-Z]|^\d|^npm_|_proxy$|^(cd|f|man|module_)?path$/.test(name);
}

export function numbersIn(script: SyntaxNode): Numbers {
  const numbers = new Set<string>();
  const others = new Set<string>();
  const note = (name: string, isNumeric: boolean): unknown => (isNumeric ? numbers : others).add(name);
  const isConstant = (word: SyntaxNode): boolean => isNumber(word, new Set());

  for (const node of nodesOf(script)) {
    if (node.type === "Command" && setsVariables(node)) return new Set();
    if (node.type === "Assignment") note(node.name, !node.index && isConstant(node.value));
    if (node.type === "Select") note(node.name.value, false);
    if (node.type === "For") {
      note(node.name.value, node.wordlist?.every((word) => SEQUENCE.test(word.text) || isConstant(word)) ?? false);
    }
    if (node.type === "ArithmeticBinary" && node.operator === "=" && node.left.type === "ArithmeticWord") {
      note(node.left.value, /^\w+$/.test(node.left.value));
    }
  }
  // The shell sets `_`, and what starts the shell keeps the line itself under such a name.
  return new Set([...numbers].filter((name) => isScriptsOwn(name) && !name.startsWith("_") && !others.has(name)));
}

function setsVariables({ name, args }: Command): boolean {
  if (!name) return false;
  const [first] = args.map(wordOf);
  const hasOption = first !== undefined && (!first.fixed || first.value.startsWith("-"));
  return !wordOf(name).fixed || SETTER.test(name.value) || (/^(printf|wait)$/.test(name.value) && hasOption);
}

/** Whether a word always expands to a number, or to nothing. */
export function isNumber(word: SyntaxNode, numbers: Numbers): boolean {
  if (word.type !== "Word") return false;
  const [part, ...rest] =
    word.parts?.flatMap((one): readonly SyntaxNode[] => (one.type === "DoubleQuoted" ? one.parts : [one])) ?? [];
  if (part?.type === "ArithmeticExpansion") return rest.length === 0;
  const text = word.text.replace(/^"(.*)"$/, "$1");
  return /^(-?\d+|@)$/.test(marked(text)) || (text.startsWith("$") && numbers.has(nameIn(text)));
}

function isPlainArithmetic(text: string, numbers: Numbers): boolean {
  const operands = marked(text).replaceAll("$((", " ((").split(OPERATORS);
  return operands.every((operand) => /^(\d*|@)$/.test(operand) || numbers.has(nameIn(operand)));
}

/** Puts `@` for each expansion that is known to give a number. */
function marked(text: string): string {
  return text.replace(NUMERIC, "@");
}

function nameIn(operand: string): string {
  return operand.replace(/^\$\{(\w+)\}$|^\$(\w+)$/, "$1$2");
}

function headerOf(loop: ArithmeticFor, source: string): string {
  return /^for\s*(\(\(.*\)\))[\s;]*(do|\{)\s*$/s.exec(source.slice(loop.pos, loop.body.pos))?.[1] ?? "#";
}

/** Syntax that did not parse, or that can set a variable or run code where no command is in sight. */
export function hidesEffects(node: SyntaxNode, source: string, numbers: Numbers): boolean {
  const isPlain = (text = ""): boolean => isPlainArithmetic(text.replace(/^"(.*)"$/, "$1"), numbers);
  switch (node.type) {
    case "Script":
      return Boolean(node.errors?.length);
    case "CommandExpansion":
    case "ProcessSubstitution":
      return !node.script;
    case "ParameterExpansion":
      return node.prefix === "!" || !isPlain(node.index?.text);
    case "Assignment":
      return !isPlain(node.index?.text);
    case "ArrayValue":
      // `([key]=value)` has a subscript too.
      return node.elements.some(({ text }) => text.startsWith("["));
    case "Default":
      return node.operator.endsWith("=");
    case "Slice":
      return !isPlain(node.offset.text) || !isPlain(node.length?.text);
    case "For":
    case "Select":
      return !isScriptsOwn(node.name.value);
    case "TestUnary":
      return node.operator === "-v";
    case "TestBinary":
      return /^-(eq|ne|lt|le|gt|ge)$/.test(node.operator) && !(isPlain(node.left.text) && isPlain(node.right.text));
    case "ArithmeticExpansion":
      return !isPlain(node.text);
    case "ArithmeticCommand":
      return !isPlain(node.body);
    case "ArithmeticFor":
      return !isPlain(headerOf(node, source));
    default:
      return /^(Coproc|FileDescriptorVariable|Function|Transform|Unknown)$/.test(node.type);
  }
}
