// Keeps files out of the SDK's searches. A hook can change a search's pattern and path but not its glob, so the
// exclusions are added where the SDK starts ripgrep.
import childProcess, { type SpawnOptions } from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import { sep } from "node:path";

const open = new Set<Searches>();

/** What the searches of one run leave out. */
export class Searches {
  readonly #root: string;
  /** By the search's pattern, which is all that tells one ripgrep from another in a workspace. */
  readonly #globs = new Map<string, ReadonlySet<string>>();

  constructor(root: string) {
    this.#root = root;
  }

  /** Holds until `close`, since nothing says for certain that a search has started. */
  leaveOut(pattern: string, paths: readonly string[]): void {
    const globs = paths.flatMap((path) => globsFor(path, this.#root));
    this.#globs.set(pattern, new Set([...(this.#globs.get(pattern) ?? []), ...globs]));
    open.add(this);
  }

  close(): void {
    open.delete(this);
  }

  argumentsFor(cwd: unknown, pattern: string): string[] {
    return cwd === this.#root ? [...(this.#globs.get(pattern) ?? [])].map((glob) => `--iglob=!${glob}`) : [];
  }
}

/** Makes this process's searches obey `Searches`. It has to come before the SDK is loaded. */
export function interceptSearches(): void {
  const { spawn } = childProcess;
  childProcess.spawn = ((command: string, args: string[], options: SpawnOptions) =>
    spawn(command, Array.isArray(args) ? withExclusions(args, options?.cwd) : args, options)) as typeof spawn;
  syncBuiltinESMExports();
}

/** A search ends in `--regexp PATTERN -- PATH`, without a pattern if it lists files. Of its globs, the last wins. */
function withExclusions(args: string[], cwd: unknown): string[] {
  if (args.at(-2) !== "--" || !args.includes("--follow")) return args;
  const pattern = (args.at(-4) === "--regexp" && args.at(-3)) || "";
  return args.toSpliced(-2, 0, ...[...open].flatMap((searches) => searches.argumentsFor(cwd, pattern)));
}

/** Ripgrep takes its own folder off the start of a path, even in the middle of a name, before it tries a glob. */
function globsFor(path: string, root: string): string[] {
  const startsWith = (start: string): boolean => path.toLowerCase().startsWith(start.toLowerCase());
  const inner = startsWith(root) ? [`/${escaped(path.slice(root.length))}`] : [];
  return path.startsWith(root + sep) ? inner : [...inner, `**/${escaped(path)}`];
}

/** What a glob cannot spell, such as a byte that is not UTF-8, becomes a wildcard. */
function escaped(path: string): string {
  return path
    .replaceAll(sep, "/")
    .replace(/^\/+/, "")
    .replace(/[*?[\]{}, ]/g, "[$&]")
    .replace(/([\\\p{Cc}\uFFFD]|[^\S ])+/gu, "*");
}
