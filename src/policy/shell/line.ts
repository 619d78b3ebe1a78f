// A shell line, taken apart into what it runs and what it redirects.

/** The operands of the `cd`s that lead from the folder in which the line starts. */
export type Route = readonly string[];

/** Each folder that the shell may be in at some point of a line. */
export type Folders = readonly Route[] | "unknown";

export interface Word {
  /** As it is written. */
  readonly text: string;
  /** Without its quotes. */
  readonly value: string;
  /** Whether `value` is what the program gets, with nothing left to expand. */
  readonly fixed: boolean;
}

export interface Assignment extends Word {
  readonly name: string;
}

/** A way to write a command that hides nothing of what it does. */
export interface PlainForm {
  readonly assignments: readonly Assignment[];
  /** What follows the assignments. */
  readonly text: string;
  /** Whether a wrapper such as `timeout` was taken off. */
  readonly isUnwrapped: boolean;
}

export interface ShellCommand {
  /** The forms of the command that an `allow` rule is matched against. None, if its text hides some of what it does. */
  readonly plain: readonly PlainForm[];
  /** The forms that `ask` and `deny` rules are matched against: also unquoted, and without its folder or wrappers. */
  readonly disguised: readonly string[];
  /** The known start of each such form whose rest is only decided at run time. */
  readonly starts: readonly string[];
  /** Whether those two are matched in any letter case. */
  readonly anyCase?: boolean;
  /** Whether it only steers the line's other commands, as `set -e` does, and so needs no rule of its own. */
  readonly onlySteers?: boolean;
  /** Where it runs. */
  readonly folders: Folders;
  /** Where it leads, if it is a `cd`. */
  readonly movesTo?: Folders | undefined;
}

export interface Redirection {
  readonly tool: "read" | "write";
  readonly path: string;
  /** The path is a guess, since the real one is decided at run time. */
  readonly guessed: boolean;
  /** Where a relative path starts. */
  readonly folders: Folders;
}

export interface ShellLine {
  readonly commands: readonly ShellCommand[];
  readonly redirections: readonly Redirection[];
}

export const START: Folders = [[]];
export const MAX_PARTS = 1000;
const MAX_ROUTES = 16;
const MAX_ROUTE_LENGTH = 32;

/** Something that may be any command at all. */
export function unknownCommand(folders: Folders): ShellCommand {
  return { plain: [], disguised: [""], starts: [""], folders };
}

export function literal(value: string): Word {
  return { text: value, value, fixed: true };
}

export function joined(words: readonly Word[], form: "text" | "value" = "value"): string {
  return words.map((word) => word[form]).join(" ");
}

export function either(...all: readonly Folders[]): Folders {
  if (all.includes("unknown")) return "unknown";
  const routes = new Map((all as readonly Route[][]).flat().map((route) => [JSON.stringify(route), route]));
  return routes.size > MAX_ROUTES ? "unknown" : [...routes.values()];
}

export function movedTo(folders: Folders, operand: string): Folders {
  if (operand.startsWith("/")) return [[operand]];
  if (folders === "unknown" || folders.some(({ length }) => length >= MAX_ROUTE_LENGTH)) return "unknown";
  return folders.map((route) => [...route, operand]);
}
