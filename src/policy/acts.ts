import type { Json } from "../core/transcript.ts";
import { locate, type ResolvedPath } from "./paths.ts";
import type { Scene } from "./platform.ts";
import type { ToolUse } from "./policy.ts";
import { readShell, type ShellCommand } from "./shell.ts";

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

/** One thing that a call does: the call itself, or one of its redirections. */
export interface Act extends ToolUse {
  /** The commands in each argument that is a shell line. */
  readonly commands?: ReadonlyMap<string, readonly ShellCommand[]>;
  /** The path that a built-in file tool acts on. */
  readonly place?: ResolvedPath;
  /** Whether `place` is only a guess, because the shell decides the real path at run time. */
  readonly guessed?: boolean;
}

export function isPathKey(key: string): boolean {
  return /(^cwd|^workdir|paths?)$/i.test(key);
}

/** Throws if the arguments cannot be made sense of. */
export function actsOf(use: ToolUse, { workspace = "/", home, platform }: Scene): readonly Act[] {
  const { args, kind } = use;
  const tool = kind === "builtin" ? use.tool.toLowerCase() : use.tool;
  if (kind === "builtin" && BUILTIN_TOOLS.get(tool)?.includes("path")) {
    return [{ ...use, tool, ...fileArguments(args, locate(text(args.path ?? "."), workspace, home, platform)) }];
  }

  const lines = Object.entries(args)
    .filter(([key]) => /^(command|cmd)$/i.test(key))
    .map(([key, line]) => ({ key, ...readShell(Array.isArray(line) ? line.map(String) : String(line)) }));
  const call = { ...use, commands: new Map(lines.map(({ key, commands }) => [key, commands])) };
  if (kind !== "builtin" || tool !== "shell") return [call];

  const folders = locate(text(args.cwd || "."), workspace, home, platform);
  const redirections = lines
    .flatMap((line) => line.redirections)
    .flatMap(({ tool, path, guessed }) =>
      folders.real.map((folder): Act => {
        const content: ToolUse["args"] = tool === "write" ? { content: "" } : {};
        return { tool, kind, guessed, ...fileArguments(content, locate(path, folder, home, platform)) };
      }),
    );
  return [{ ...call, args: { ...args, cwd: folders.written } }, ...redirections];
}

function fileArguments(args: ToolUse["args"], place: ResolvedPath): Pick<Act, "args" | "place"> {
  return { args: { ...args, path: place.real[0] ?? place.written }, place };
}

function text(value: Json): string {
  if (typeof value !== "string") throw new Error("Not a path.");
  return value;
}
