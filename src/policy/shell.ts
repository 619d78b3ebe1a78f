// Takes a shell line apart into what it runs and what it redirects.
import { posix } from "node:path";
import { type Command, type CommandArgument, forEachChild, parse, type Redirect, type SyntaxNode } from "unbash";
import { withCpuLimit } from "../core/input/cpu-limit.ts";

export interface ShellCommand {
  /** The forms of the command that an `allow` rule is matched against. None, if its text hides some of what it does. */
  readonly plain: readonly string[];
  /** The forms that `ask` and `deny` rules are matched against: also unquoted, and without its folder or wrappers. */
  readonly disguised: readonly string[];
  /** The known start of each such form whose rest is only decided at run time. */
  readonly starts: readonly string[];
}

export interface Redirection {
  readonly tool: "read" | "write";
  readonly path: string;
  /** The path is a guess, since the real one is decided at run time. */
  readonly guessed: boolean;
}

export interface ShellLine {
  /** At least one. */
  readonly commands: readonly ShellCommand[];
  readonly redirections: readonly Redirection[];
}

interface Word {
  readonly text: string;
  readonly value: string;
  readonly fixed: boolean;
}

/** Programs that run the command which follows their own options. */
const WRAPPER =
  /^(builtin|busybox|command|doas|env|exec|find|ionice|nice|nohup|setsid|stdbuf|sudo|time|timeout|xargs)$/;
const MAX_WRAPPER_WORDS = 32;
const MAX_PARTS = 1000;
const SHELL = /^(a|ba|da|k|z)?sh$/;
const CHANGES_FOLDER = /^(cd|pushd|popd|source|\.|env|sudo|find)$/;
const HARMLESS_TARGET = /^\/dev\/(null|stdin|stdout|stderr|fd\/[012])$/;

/** Takes a line, or the words of one command. Throws if it is too intricate to read quickly. */
export function readShell(line: string | readonly string[]): ShellLine {
  const commands: ShellCommand[] = [];
  const redirections: Redirection[] = [];
  const scripts = new Set<string>();
  let changesFolder = false;

  function addUnknown(text: string): void {
    commands.push({ plain: [], disguised: [text], starts: [""] });
  }

  function addScript(source: string): void {
    if (scripts.has(source)) return;
    scripts.add(source);
    visit(parse(source));
  }

  function visit(node: SyntaxNode): void {
    if (node.type === "Command") addCommand(node);
    else if (node.type === "Redirect") redirections.push(...redirectionsOf(node));
    else if (hidesEffects(node)) addUnknown("");
    if (commands.length + redirections.length > MAX_PARTS) throw new Error("The line has too many commands.");
    forEachChild(node, visit);
  }

  function addCommand({ name, args, prefix }: Command): void {
    const assigns = prefix.some(({ type }) => type === "Assignment");
    if (name || assigns) addWords(name ? [name, ...args].map(wordOf) : [], assigns);
  }

  function addWords(words: readonly Word[], assigns: boolean): void {
    const wraps = WRAPPER.test(programOf(words));
    const runs = wraps ? words.slice(0, MAX_WRAPPER_WORDS).map((_word, index) => words.slice(index)) : [words];
    const spellings = runs.flatMap((run) => [run, run.map((w, at) => (at ? w : { ...w, value: programOf(run) }))]);
    const isPlain = !assigns && words[0]?.fixed && !/\s|(^|\/)\.\.\//.test(words[0].value);
    const unquoted = words.some(({ value }) => /\s/.test(value)) ? [] : [joined(words)];
    commands.push({
      plain: isPlain ? [words.map(({ text }) => text).join(" "), ...unquoted] : [],
      disguised: [words.map(({ text }) => text).join(" "), ...spellings.map(joined)],
      starts: spellings.flatMap(startOf),
    });
    for (const run of runs) {
      changesFolder ||= CHANGES_FOLDER.test(programOf(run)) || run[0]?.fixed === false;
      const script = scriptOf(run);
      if (script?.length === 0 || script?.some(({ fixed }) => !fixed)) addUnknown("");
      if (script) addScript(joined(script));
    }
  }

  withCpuLimit(() => {
    if (typeof line === "string") return addScript(line);
    addWords(
      line.map((value) => ({ text: value, value, fixed: true })),
      false,
    );
  });

  const whole = typeof line === "string" ? line.trim() : line.join(" ");
  // A restriction such as `curl * | sh` is about the line as a whole.
  const [first = { plain: [], disguised: [], starts: [] }, ...others] = commands;
  return {
    commands: [{ ...first, disguised: [...first.disguised, whole] }, ...others],
    redirections: redirections.map((to) => (changesFolder && !/^[/~]/.test(to.path) ? { ...to, guessed: true } : to)),
  };
}

/** Syntax that did not parse, or that can set a variable or run code where no command is in sight. */
function hidesEffects(node: SyntaxNode): boolean {
  switch (node.type) {
    case "Script":
      return Boolean(node.errors?.length);
    case "CommandExpansion":
    case "ProcessSubstitution":
      return !node.script;
    case "ParameterExpansion":
      return Boolean(node.prefix === "!" || node.index || /^(:?=|:|@)$/.test(node.operation?.operator ?? ""));
    case "For":
    case "Select":
      // By convention, the variables that programs obey are in upper case.
      return /[A-Z]/.test(node.name.value);
    case "TestUnary":
      return node.operator === "-v";
    case "TestBinary":
      return /^-(eq|ne|lt|le|gt|ge)$/.test(node.operator);
    default:
      return /^(Arithmetic(Command|Expansion|For)|Coproc|FileDescriptorVariable|Function)$/.test(node.type);
  }
}

function wordOf(word: CommandArgument): Word {
  const value = word.type === "Word" ? word.value : word.text;
  return { text: word.text, value, fixed: isFixed(word) };
}

function isFixed(node: SyntaxNode): boolean {
  let fixed = /^(Word|Assignment|Literal|(Single|Double|AnsiC)Quoted)$/.test(node.type);
  forEachChild(node, (child) => {
    fixed &&= isFixed(child);
  });
  return fixed;
}

function joined(words: readonly Word[]): string {
  return words.map(({ value }) => value).join(" ");
}

function programOf([name]: readonly Word[]): string {
  return posix.basename(name?.value ?? "").toLowerCase();
}

function startOf(words: readonly Word[]): string[] {
  const open = words.findIndex(({ fixed }) => !fixed);
  if (open <= 0) return open < 0 ? [] : [""];
  const known = /^[\w./-]*/.exec(words[open]?.text ?? "")?.[0];
  return [`${joined(words.slice(0, open))} ${known}`];
}

/** The words that a command runs as a script of their own. They are none if a shell takes its script from its input. */
function scriptOf(words: readonly Word[]): readonly Word[] | undefined {
  const program = programOf(words);
  if (program === "eval") return words.slice(1);
  if (program === "trap") return words.slice(1, -1);
  if (!SHELL.test(program)) return undefined;
  const flag = words.findIndex(({ value }) => /^-[a-zA-Z]+$/.test(value) && value.includes("c"));
  const operands = words.slice(Math.max(flag, 0) + 1).filter(({ value }) => !value.startsWith("-"));
  return flag < 0 && operands.length > 0 ? undefined : operands.slice(0, 1);
}

function redirectionsOf({ operator, target }: Redirect): Redirection[] {
  const { text, value, fixed } = target ? wordOf(target) : { text: "", value: "", fixed: false };
  if (fixed && (HARMLESS_TARGET.test(value) || (operator.endsWith("&") && /^(\d+-?|-)$/.test(value)))) return [];
  // A quoted `~` is a file's name, and `~name` is someone's home.
  const path = value.startsWith("~") && !text.startsWith("~/") ? `./${value}` : value;
  const guessed = !fixed || /^~(?!\/)/.test(text);
  const tools = [
    ...(operator.includes("<") ? ["read" as const] : []),
    ...(operator.includes(">") ? ["write" as const] : []),
  ];
  return tools.map((tool) => ({ tool, path, guessed }));
}
