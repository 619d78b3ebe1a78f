// Reads a Bash line, and follows the folder that the shell is in from one command to the next.
import { type AndOr, type Command, forEachChild, type If, type Pipeline, parse, type SyntaxNode } from "unbash";
import { plainForms, restrictedForms } from "./forms.ts";
import {
  type Assignment,
  either,
  type Folders,
  joined,
  literal,
  MAX_PARTS,
  movedTo,
  type Redirection,
  type ShellCommand,
  type ShellLine,
  START,
  unknownCommand,
  type Word,
} from "./line.ts";
import { readPowerShell } from "./powershell.ts";
import { destinationOf, onlyRunsScript, onlySteers } from "./steering.ts";
import { hidesEffects, type Numbers, numbersIn } from "./variables.ts";
import { quotedText, redirectionsOf, wordOf } from "./words.ts";
import { commandsIn, layersOf, programOf, type Run, scriptOf, windowsScriptOf } from "./wrappers.ts";

/** Where the shell may be after a command has succeeded, and after it has failed. */
interface Outcome {
  readonly ok: Folders;
  readonly failed: Folders;
}

/** The script that a node is in. */
interface Script {
  readonly source: string;
  readonly numbers: Numbers;
}

/** Commands that may leave the shell in another folder. */
const MOVES = /^(cd|chdir|pushd|popd|source|\.)$/;
/** Wrappers that may run their command in another folder. */
const MOVES_CHILD = /^(env|sudo|find|wsl)$/;
/** Commands after which a `cd` or an `exit` may not do what it says. */
const MISLEADS = /^(alias|enable|ln|shopt|setopt|source|\.|trap)$/;
const DECLARES = /^(export|declare|typeset|readonly|read)$/;
/** The variables that `cd` obeys. */
const CD_SETTING = /^(CDPATH|cdpath|HOME|PWD)\b/;

/** Takes a line, or the words of one command. */
export function readBash(line: string | readonly string[]): ShellLine {
  const reader = new Reader();
  if (typeof line === "string") reader.addScript(line, START, true);
  else reader.addRun({ assignments: [], words: line.map(literal) }, START, false);
  return reader.result();
}

function staysAt(folders: Folders): Outcome {
  return { ok: folders, failed: folders };
}

class Reader {
  readonly #commands: ShellCommand[] = [];
  readonly #redirections: Redirection[] = [];
  /** The nested scripts so far, each with where it ran, and whether it moved. */
  readonly #scripts = new Map<string, boolean>();
  /** How many commands may have moved the shell that is being read, not counting its subshells. */
  #moves = 0;
  #hasMoved = false;
  #isMisled = false;

  result(): ShellLine {
    const [commands, redirections] = [this.#commands, this.#redirections];
    if (!this.#hasMoved || !this.#isMisled) return { commands, redirections };
    return {
      commands: commands.map((one) => ({ ...one, folders: "unknown", movesTo: one.movesTo && "unknown" })),
      redirections: redirections.map((one) => ({ ...one, folders: "unknown" })),
    };
  }

  /** A nested script inherits variables that are out of its sight, so none of its own counts as a number. */
  addScript(source: string, at: Folders, isOutermost = false): void {
    const key = JSON.stringify([source, at]);
    if (this.#scripts.get(key)) this.#moves++;
    if (this.#scripts.has(key)) return;
    this.#scripts.set(key, false);
    const script = parse(source);
    const before = this.#moves;
    this.#visit(script, at, { source, numbers: isOutermost ? numbersIn(script) : new Set() });
    this.#scripts.set(key, this.#moves > before);
    // It may be PowerShell's, from a gateway's client on Windows.
    if (script.errors?.length) this.#addPowerShell(source, at);
  }

  #visit(node: SyntaxNode, given: Folders, script: Script): Outcome {
    // What follows an `exit` is judged all the same.
    const at = given.length > 0 ? given : "unknown";
    if (this.#commands.length + this.#redirections.length > MAX_PARTS)
      throw new Error("The line has too many commands.");
    if (hidesEffects(node, script.source, script.numbers)) this.#addUnknown(at);
    if (node.type === "Word" && CD_SETTING.test(node.value)) this.#isMisled = true;
    if (node.type === "Assignment" && CD_SETTING.test(node.name)) this.#isMisled = true;
    switch (node.type) {
      case "Script":
        return this.#inTurn(node.commands, at, { ...script, source: node.source ?? script.source });
      case "CompoundList":
        return this.#inTurn(node.commands, at, script);
      case "Statement":
        if (node.background) return this.#inSubshell(at, () => this.#visit(node.command, at, script));
        return this.#visit(node.command, at, script);
      case "BraceGroup":
        return this.#visit(node.body, at, script);
      case "Redirected": {
        for (const redirect of node.redirects) this.#visit(redirect, at, script);
        const { ok, failed } = this.#visit(node.command, at, script);
        return { ok, failed: either(failed, at) };
      }
      case "AndOr":
        return this.#andOr(node, at, script);
      case "Pipeline":
        return this.#pipeline(node, at, script);
      case "If":
        return this.#if(node, at, script);
      case "Command":
        return this.#command(node, at, script);
      case "Redirect":
        this.#redirections.push(...redirectionsOf(node, at));
        return this.#children(node, at, script);
      case "CommandExpansion":
      case "ProcessSubstitution":
      case "Subshell":
        // `${ command; }` runs in the shell itself.
        if (node.type === "CommandExpansion" && node.text.startsWith("${")) this.#isMisled = true;
        return this.#inSubshell(at, () => this.#children(node, at, script));
      case "For":
      case "ArithmeticFor":
      case "While":
      case "Select":
      case "Case":
        return this.#inAnyOrder(node, at, script);
      default:
        return quotedText(node) === undefined ? this.#children(node, at, script) : staysAt(at);
    }
  }

  #children(node: SyntaxNode, at: Folders, script: Script): Outcome {
    forEachChild(node, (child) => void this.#visit(child, at, script));
    return staysAt(at);
  }

  #inTurn(nodes: readonly SyntaxNode[], at: Folders, script: Script): Outcome {
    return nodes.reduce(({ ok, failed }, node) => this.#visit(node, either(ok, failed), script), staysAt(at));
  }

  #inSubshell(at: Folders, read: () => unknown): Outcome {
    const before = this.#moves;
    read();
    this.#moves = before;
    return staysAt(at);
  }

  /** For parts that may run many times, or in several orders. If one of them moves, all are read again from anywhere. */
  #inAnyOrder(node: SyntaxNode, at: Folders, script: Script): Outcome {
    const before = this.#moves;
    this.#children(node, at, script);
    return this.#moves === before || at === "unknown" ? staysAt(at) : this.#children(node, "unknown", script);
  }

  #andOr({ commands, operators }: AndOr, at: Folders, script: Script): Outcome {
    let outcome: Outcome = { ok: at, failed: [] };
    for (const [index, command] of commands.entries()) {
      const afterFailure = operators[index - 1] === "||";
      const next = this.#visit(command, afterFailure ? outcome.failed : outcome.ok, script);
      outcome = afterFailure
        ? { ok: either(outcome.ok, next.ok), failed: next.failed }
        : { ok: next.ok, failed: either(outcome.failed, next.failed) };
    }
    return outcome;
  }

  #pipeline({ commands, prefixes }: Pipeline, at: Folders, script: Script): Outcome {
    for (const command of commands.slice(0, -1)) this.#inSubshell(at, () => this.#visit(command, at, script));
    const { ok, failed } = this.#inTurn(commands.slice(-1), at, script);
    // The last command has a subshell too, but not in zsh or with `lastpipe`.
    if (commands.length > 1) return staysAt(either(at, ok, failed));
    const isNegated = prefixes.filter(({ type }) => type === "Negation").length % 2 === 1;
    return isNegated ? { ok: failed, failed: ok } : { ok, failed };
  }

  #if(node: If, at: Folders, script: Script): Outcome {
    const branches: Outcome[] = [];
    let otherwise = at;
    for (const branch of [node, ...node.elif]) {
      const { ok, failed } = this.#visit(branch.clause, otherwise, script);
      branches.push(this.#visit(branch.then, ok, script));
      otherwise = failed;
    }
    branches.push(node.else ? this.#visit(node.else, otherwise, script) : { ok: otherwise, failed: [] });
    return { ok: either(...branches.map(({ ok }) => ok)), failed: either(...branches.map(({ failed }) => failed)) };
  }

  #command(node: Command, at: Folders, script: Script): Outcome {
    const words = node.name ? [node.name, ...node.args].map(wordOf) : [];
    const assignments = node.prefix
      .filter((part) => part.type === "Assignment")
      .map(({ name, text, value, append, index }): Assignment => {
        const word = value.type === "Word" ? wordOf(value) : { text, value: text, fixed: false };
        return { ...word, name: `${name}${index ? "[]" : ""}${append ? "+" : ""}` };
      });
    const isEmpty = words.length + assignments.length === 0;
    const outcome = isEmpty ? staysAt(at) : this.addRun({ assignments, words }, at, onlySteers(node, script.numbers));
    this.#children(node, at, script);
    // With a redirection that fails, or with more operands, the shell goes on.
    const exits = /^exit( \d+| \$\?)?$/.test(joined(words, "text")) && node.redirects.length === 0;
    return exits ? staysAt([]) : outcome;
  }

  addRun(run: Run, at: Folders, steers: boolean): Outcome {
    const layers = layersOf(run);
    const innermost = layers.at(-1) ?? run;
    const inner = commandsIn(innermost.words);
    const { disguised, starts } = restrictedForms([...layers.slice(0, -1).map(({ words }) => words), ...inner]);
    const assigned = layers.map(({ assignments, words }) =>
      joined([...assignments.map(({ name, value }) => literal(`${name}=${value}`)), ...words]),
    );
    const destination = destinationOf(run);
    const movesTo = destination === undefined ? undefined : movedTo(at, destination);
    this.#commands.push({
      plain: plainForms(layers),
      disguised: [...disguised, ...assigned],
      starts,
      onlySteers: steers || onlyRunsScript(innermost) || (movesTo !== undefined && programOf(run.words) === "cd"),
      folders: at,
      movesTo,
    });

    const before = this.#moves;
    const childAt = inner.some((words) => MOVES_CHILD.test(programOf(words))) ? "unknown" : at;
    for (const words of inner) this.#addEffects(words, childAt);
    if (movesTo) return { ok: movesTo, failed: at };
    return staysAt(this.#moves === before ? at : "unknown");
  }

  /** Notes what one command may do to the shell, and reads the script that it is given. */
  #addEffects(words: readonly Word[], at: Folders): void {
    const program = programOf(words);
    const isUnknown = words[0]?.fixed === false;
    const setsUnknown = DECLARES.test(program) && words.some(({ fixed, text }) => !fixed && !/^\w+=/.test(text));
    if (MISLEADS.test(program) || isUnknown || setsUnknown) this.#isMisled = true;
    if (MOVES.test(program) || isUnknown) {
      this.#moves++;
      this.#hasMoved = true;
    }
    const forWindows = windowsScriptOf(words);
    if (forWindows !== undefined) this.#addPowerShell(forWindows, at);
    const script = scriptOf(words);
    if (!script) return;
    if (script.length === 0 || script.some(({ fixed }) => !fixed)) this.#addUnknown(at);
    const read = (): void => this.addScript(joined(script), at);
    if (program === "eval") read();
    else this.#inSubshell(at, read);
  }

  #addUnknown(at: Folders): void {
    this.#commands.push(unknownCommand(at));
    this.#isMisled = true;
  }

  /** Adds a reading for restrictions to match. It is the Bash command around it that needs to be allowed. */
  #addPowerShell(source: string, folders: Folders): void {
    for (const command of readPowerShell(source).commands) {
      this.#commands.push({ ...command, folders, movesTo: undefined, onlySteers: true });
    }
  }
}
