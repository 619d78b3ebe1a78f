import { posixQuote, powerShellQuote } from "../core/quoting.ts";

/** How one kind of shell spells the commands that we print. */
export interface Shell {
  /** A command line that the shell splits back into exactly these words. */
  line(...words: readonly string[]): string;
  /** Text that stays one literal value. */
  quote(word: string): string;
  /** An environment variable's value, inside double quotes. */
  variable(name: string): string;
  /** A file's one line, inside double quotes. */
  contentOf(file: string): string;
  /** Ends a line that goes on in the next. */
  readonly continuation: string;
}

export const POSIX: Shell = {
  line: (...words) => words.map(POSIX.quote).join(" "),
  quote: posixQuote,
  variable: (name) => `$${name}`,
  contentOf: (file) => `$(${POSIX.line("cat", file)})`,
  continuation: "\\",
};

/** Before version 7.3, PowerShell drops the double quotes inside a program's argument. */
export const POWERSHELL: Shell = {
  line(...words) {
    // Left bare, `--` is swallowed, `-a.b` is split, and `1e3` is a number.
    const isBare = (word: string): boolean => /^(--?[a-z][\w-]*|[a-z][\w=:./\\-]*|[1-9]\d{0,8})$/i.test(word);
    const line = words.map((word) => (isBare(word) ? word : POWERSHELL.quote(word))).join(" ");
    return line.startsWith("'") ? `& ${line}` : line;
  },
  quote: powerShellQuote,
  variable: (name) => `$env:${name}`,
  contentOf: (file) => `$(${POWERSHELL.line("Get-Content", "-LiteralPath", file)})`,
  continuation: "`",
};

/** The shell that this system's users paste into. */
export const SHELL: Shell = process.platform === "win32" ? POWERSHELL : POSIX;

export const shellLine: Shell["line"] = SHELL.line;
