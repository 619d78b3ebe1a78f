import type { Json } from "../core/transcript.ts";
import { isInside, locate, type ResolvedPath } from "./paths.ts";
import type { Scene } from "./platform.ts";
import type { ToolUse } from "./policy.ts";
import { readShell } from "./shell/index.ts";
import type { Folders, ShellCommand, ShellLine } from "./shell/line.ts";

/** Cursor's tools, with the arguments that a rule can match. */
export const BUILTIN_TOOLS: ReadonlyMap<string, readonly string[]> = new Map([
  ["shell", ["command", "cwd"]],
  ["read", ["path"]],
  ["write", ["path", "content"]],
  ["delete", ["path"]],
  ["grep", ["pattern", "path", "glob"]],
  ["ls", ["path"]],
  ["fetch", ["url"]],
]);

const MAX_FOLDERS = 64;

export interface Command extends ShellCommand {
  /** For the `shell` tool, each folder that the command may run in. */
  readonly cwd?: readonly string[] | "unknown";
}

/** One thing that a call does: the call itself, or one of its redirections. */
export interface Act extends ToolUse {
  /** The commands in each argument that is a shell line. */
  readonly commands?: ReadonlyMap<string, readonly Command[]>;
  /** The path that a built-in file tool acts on. */
  readonly place?: ResolvedPath;
  /** Whether `place` is only a guess, because the shell decides the real path at run time. */
  readonly guessed?: boolean;
}

export function isPathKey(key: string): boolean {
  return /(^cwd|^workdir|paths?)$/i.test(key);
}

/** Throws if the arguments cannot be made sense of. */
export function actsOf(use: ToolUse, scene: Scene): readonly Act[] {
  const { args, kind } = use;
  const { workspace = "/", home, platform } = scene;
  const tool = kind === "builtin" ? use.tool.toLowerCase() : use.tool;
  if (kind === "builtin" && BUILTIN_TOOLS.get(tool)?.includes("path")) {
    return [{ ...use, tool, ...fileArguments(args, locate(text(args.path ?? "."), workspace, home, platform)) }];
  }

  const isShell = kind === "builtin" && tool === "shell";
  const shell = isShell ? platform.shell : /powershell|pwsh/i.test(tool) ? "powershell" : "bash";
  const lines = Object.entries(args)
    .filter(([key]) => /^(command|cmd)$/i.test(key))
    .map(([key, line]) => [key, readShell(Array.isArray(line) ? line.map(String) : String(line), shell)] as const);
  if (isShell) return shellActs(use, lines, scene);
  return [{ ...use, commands: new Map(lines.map(([key, { commands }]) => [key, commands.map(atFaceValue)])) }];
}

/** Another tool's `command` may be no shell line at all, so an `allow` has to name each part of it as it is written. */
function atFaceValue(command: ShellCommand): Command {
  return { ...command, plain: command.plain.filter(({ isUnwrapped }) => !isUnwrapped), onlySteers: false };
}

/** The `shell` tool's call, and then each redirection from each folder that it may start in. */
function shellActs(use: ToolUse, lines: readonly (readonly [string, ShellLine])[], scene: Scene): Act[] {
  const { workspace = "/", home, platform } = scene;
  const place = (path: string, from: string): ResolvedPath => locate(path, from, home, platform);
  const start = place(text(use.args.cwd || "."), workspace);
  const known = new Map<string, readonly string[]>();

  /** A shell goes up from a link by its name, or from its target, so both are kept. */
  function follow(route: readonly string[]): readonly string[] {
    const key = JSON.stringify(route);
    const last = route.at(-1);
    const reach = (): ResolvedPath[] =>
      last === undefined ? [start] : follow(route.slice(0, -1)).map((from) => place(last, from));
    const found = known.get(key) ?? [...new Set(reach().flatMap(({ written, real }) => [written, ...real]))];
    if (found.length > MAX_FOLDERS) throw new Error("The line goes through too many links.");
    known.set(key, found);
    return found;
  }
  const pathsOf = (folders: Folders): readonly string[] | "unknown" =>
    folders === "unknown" ? folders : [...new Set(folders.flatMap(follow))];
  const realOf = (paths: readonly string[]): string[] => [...new Set(paths.flatMap((path) => place(".", path).real))];

  function commandsOf({ commands }: ShellLine): Command[] {
    const placed = commands.map((command) => {
      const to = pathsOf(command.movesTo ?? []);
      const staysInside = to !== "unknown" && realOf(to).every((path) => isInside(path, workspace, platform));
      return { ...command, cwd: pathsOf(command.folders), onlySteers: command.onlySteers && staysInside };
    });
    // With nothing to steer, the line is judged like any other.
    return placed.every(({ onlySteers }) => onlySteers) ? placed.map((one) => ({ ...one, onlySteers: false })) : placed;
  }

  const redirections = lines
    .flatMap(([, line]) => line.redirections)
    .flatMap(({ tool, path, guessed: isExpanded, folders }) => {
      const from = platform.path.isAbsolute(path) || path.startsWith("~/") ? [workspace] : pathsOf(folders);
      const guessed = isExpanded || from === "unknown";
      const content: ToolUse["args"] = tool === "write" ? { content: "" } : {};
      return (from === "unknown" ? start.real : realOf(from)).map(
        (folder): Act => ({ tool, kind: use.kind, guessed, ...fileArguments(content, place(path, folder)) }),
      );
    });
  const commands = new Map(lines.map(([key, line]) => [key, commandsOf(line)]));
  return [{ ...use, commands, args: { ...use.args, cwd: start.written } }, ...redirections];
}

function fileArguments(args: ToolUse["args"], place: ResolvedPath): Pick<Act, "args" | "place"> {
  return { args: { ...args, path: place.real[0] ?? place.written }, place };
}

function text(value: Json): string {
  if (typeof value !== "string") throw new Error("Not a path.");
  return value;
}
