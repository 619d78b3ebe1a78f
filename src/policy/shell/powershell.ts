// Reads a PowerShell line. Only plain words, quotes, separators and `>` are understood. A line with anything else is
// still searched for restricted commands, but counts as a command that may do anything.
import { plainForms, restrictedForms } from "./forms.ts";
import {
  either,
  type Folders,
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
import { commandsIn, programOf, scriptOf, windowsScriptOf } from "./wrappers.ts";

const TOKEN =
  /(?<separator>&&|\|\||[;|&\r\n(){}])|(?<redirect>[\d*]?>(?:&\d|>)?)|(?:"[^"]*"|'[^']*'|`.|[^\s;|&(){}>"'`])+/gs;
/** Quoted text has nothing that PowerShell expands, or that `cmd` reads again when the program is a `.cmd` file. */
const QUOTED = String.raw`[^"'\`$&|<>^%!\r\n\u2018-\u201e]*(?<!\\)`;
const WORD = String.raw`(?:[\w./\\:=+*~-]+|(?:[\w./:+-]+=)?(?:"${QUOTED}"|'${QUOTED}'))`;
const REDIRECT = String.raw`(?:2>&1|[12*]?>>? *(?:\$null|${WORD}))`;
/** A command starts with a program's name. Anything else starts an expression. */
const PLAIN_COMMAND = new RegExp(
  String.raw`^ *(?:(?:[a-z]|\.[\\/])[\w./\\:-]*(?: +(?:${WORD}|${REDIRECT}))* *)?$`,
  "i",
);
/** A path without wildcards, a provider's drive, or anything that Git Bash would read differently. */
const PLAIN_PATH = /^(?:[a-z]:\/|(?!\/))[\w./ -]+$/i;

/** Commands that run code which their words do not show as a command. */
const RUNS_CODE =
  /^(iex|icm|ii|saps|start|sajb|sal|nal|invoke-(expression|command|item)|start-(process|job)|(set|new)-alias|return|throw|exit|foreach(-object)?)$/;
const CD = ["cd", "chdir", "sl", "set-location"];
const MOVES = /^(cd[.\\].*|[a-z]:|pushd|popd|(push|pop)-location|.*\.ps1)$/i;
/** Names for one cmdlet, so that a restriction on any holds for all. */
const ALIASES = [
  CD,
  ["rm", "del", "erase", "rd", "ri", "rmdir", "remove-item"],
  ["cp", "copy", "cpi", "copy-item"],
  ["mv", "move", "mi", "move-item"],
  ["cat", "gc", "type", "get-content"],
  ["ls", "dir", "gci", "get-childitem"],
  ["kill", "spps", "stop-process"],
  ["curl", "wget", "iwr", "irm", "invoke-webrequest", "invoke-restmethod"],
];

interface Statement {
  readonly words: Word[];
  readonly targets: string[];
  /** As it is written, and the separator after it. */
  text: string;
  separator: string;
}

export function readPowerShell(line: string): ShellLine {
  const statements = statementsOf(line);
  const isUnderstood = statements.every(
    ({ text, separator }) => PLAIN_COMMAND.test(text) && /^(&&|\|\||[;|\r\n]|)$/.test(separator),
  );
  const isChain = statements.every(({ separator }) => separator === "&&" || separator === "");
  const commands: ShellCommand[] = isUnderstood ? [] : [unknownCommand("unknown")];
  const redirections: Redirection[] = [];
  let at: Folders = isUnderstood ? START : "unknown";

  for (const { words, targets } of statements) {
    for (const path of targets.filter((target) => target.toLowerCase() !== "$null")) {
      redirections.push({ tool: "write", path, guessed: !isUnderstood || !PLAIN_PATH.test(path), folders: at });
    }
    if (words.length === 0) continue;
    const [name, operand, ...extra] = words.map(({ value }) => value);
    const isCd = CD.includes(name?.toLowerCase() ?? "");
    const isFollowed =
      isCd && operand !== undefined && extra.length === 0 && /^[^-+]/.test(operand) && PLAIN_PATH.test(operand);
    const movesTo: Folders | undefined = isFollowed ? movedTo(at, operand) : undefined;
    // Outside the plain syntax a command may follow other words, as in `$out = git push`.
    const starts = words.flatMap(({ text }, index) => (/=$|^(\.|return|in)$/.test(text) ? [index + 1] : []));
    const inner = [0, ...starts].flatMap((start) => commandsIn(words.slice(start)));
    commands.push({
      plain: isUnderstood ? plainForms([{ assignments: [], words }]) : [],
      ...restrictedForms(inner.flatMap(withAliases)),
      anyCase: true,
      onlySteers: isFollowed,
      folders: at,
      movesTo,
    });
    commands.push(...inner.flatMap(nestedIn));
    if (commands.length + redirections.length > MAX_PARTS) throw new Error("The line has too many commands.");

    // A `cd` that fails stops only a chain of `&&`. In a pipeline it moves the shell too.
    if (movesTo) at = isChain ? movesTo : either(at, movesTo);
    else if (isCd || MOVES.test(name ?? "")) at = "unknown";
  }
  // A redirection may hide in a string, as in "$(a > b)".
  if (!isUnderstood && statements.some(({ words }) => words.some(({ text }) => text.includes(">")))) {
    redirections.push({ tool: "write", path: "unknown", guessed: true, folders: "unknown" });
  }
  return { commands, redirections };
}

function statementsOf(line: string): Statement[] {
  let statement: Statement = { words: [], targets: [], text: "", separator: "" };
  const statements = [statement];
  let start = 0;
  let awaitsTarget = false;
  for (const { 0: text, index, groups } of line.matchAll(TOKEN)) {
    if (groups?.separator) {
      Object.assign(statement, { text: line.slice(start, index), separator: text });
      statement = { words: [], targets: [], text: "", separator: "" };
      statements.push(statement);
      start = index + text.length;
    } else if (!groups?.redirect) {
      const value = text.replace(/"([^"]*)"|'([^']*)'|`(.)/gs, "$1$2$3");
      if (awaitsTarget) statement.targets.push(value);
      else statement.words.push({ text, value, fixed: true });
    }
    awaitsTarget = groups?.redirect !== undefined && !text.includes("&");
  }
  statement.text = line.slice(start);
  return statements;
}

function withAliases(words: readonly Word[]): (readonly Word[])[] {
  const aliases = ALIASES.find((names) => names.includes(programOf(words))) ?? [];
  return [words, ...aliases.map((name) => [literal(name), ...words.slice(1)])];
}

/** What a command has another interpreter run. It is never understood, since quotes do not survive the way there. */
function nestedIn(words: readonly Word[]): ShellCommand[] {
  const given = RUNS_CODE.test(programOf(words)) ? words.slice(1) : scriptOf(words);
  const script = windowsScriptOf(words) ?? given?.map(({ value }) => value).join(" ");
  if (script === undefined) return [];
  return [unknownCommand("unknown"), ...readPowerShell(script).commands];
}
