/** Holds the built-in tools that run outside the sandbox, on files and addresses, to the sandbox's bounds. */
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { isOwnOutput } from "../policy/guard.ts";
import { isInside, locate, type ResolvedPath } from "../policy/paths.ts";
import { HOST } from "../policy/platform.ts";
import type { Policy, PolicyContext, ToolUse, ToolVerdict } from "../policy/policy.ts";
import { type Entry, MAX_LEFT_OUT, walk } from "../policy/walk.ts";
import { type Access, accessTo, type Bounds } from "./bounds.ts";
import { outOfReach } from "./egress.ts";
import { allowsUrl } from "./hosts.ts";
import type { Shell } from "./shell.ts";

const ALLOW: ToolVerdict = { action: "allow" };

/** The argument that names a tool's file or folder, and what the tool does there. */
const PATHS: Readonly<Record<string, readonly [string, Access]>> = {
  shell: ["cwd", "read"],
  read: ["path", "read"],
  ls: ["path", "read"],
  grep: ["path", "read"],
  readLints: ["file_path", "read"],
  write: ["path", "write"],
  delete: ["path", "write"],
  fetchMcpResource: ["download_path", "write"],
};

/** The same policy, except that it denies what the shell's sandbox would not let a command do. */
export function confined(policy: Policy, shell: Shell): Policy {
  if (!shell.settings.sandbox) return policy;
  return {
    ...policy,
    async beforeTool(use, context) {
      if (use.kind !== "builtin") return policy.beforeTool(use, context);
      const own = await verdictOn(use, shell, context).catch(() => denied("This is not a path."));
      if (own.action === "deny") return own;
      const verdict = await policy.beforeTool(use, context);
      return own.leaveOut ? { ...verdict, leaveOut: [...own.leaveOut, ...(verdict.leaveOut ?? [])] } : verdict;
    },
  };
}

async function verdictOn({ tool, args }: ToolUse, shell: Shell, context: PolicyContext): Promise<ToolVerdict> {
  if (tool === "fetch") {
    const url = URL.parse(String(args.url));
    const isListed = url && allowsUrl(shell.settings.sandbox?.network ?? [], url);
    return isListed ? ALLOW : denied(outOfReach(url?.host || "This address"));
  }
  if (!Object.hasOwn(PATHS, tool)) return ALLOW;
  const [key = "", wanted] = PATHS[tool] ?? [];
  const place = locate(String(args[key] || "."), shell.settings.workspace, shell.folders.home);
  if (isOwnOutput(tool, place, { ...context, platform: HOST })) return ALLOW;
  const { bounds, folders } = shell;
  const granted = place.real.map((path) => accessTo(bounds, path));
  if (granted.includes("none"))
    return denied(
      `This path is outside the sandbox. Work in the workspace, or keep temporary files in ${folders.temp}.`,
    );
  if (wanted === "write" && granted.includes("read")) return denied("This path is read-only in the sandbox.");
  if (tool === "delete" && hiddenIn(bounds, place).length > 0)
    return denied("This folder holds files that are outside the sandbox. Name a narrower one.");
  return tool === "grep" ? verdictOnSearch(place, bounds) : ALLOW;
}

/** A search leaves out what the sandbox hides. Cursor's follows links, so it also leaves out those that lead there. */
async function verdictOnSearch(folder: ResolvedPath, bounds: Bounds): Promise<ToolVerdict> {
  const isHidden = (path: string): boolean => existsSync(path) && accessTo(bounds, path) === "none";
  const skips = (entry: Entry): boolean =>
    entry.kind === "link" && (entry.real.some(isHidden) || hiddenIn(bounds, entry).length > 0);
  const { skipped, isComplete } = await walk(folder, { followsLinks: true, matters: () => false, skips }, HOST);
  const leaveOut = [...hiddenIn(bounds, folder), ...skipped];
  if (!isComplete || leaveOut.length > MAX_LEFT_OUT)
    return denied("This folder has too many files or links to check. Name a narrower one, or search from the shell.");
  return leaveOut.length > 0 ? { action: "allow", leaveOut } : ALLOW;
}

/** What the sandbox hides inside a folder, each by way of the folder's written path. */
function hiddenIn({ rules }: Bounds, { written, real }: ResolvedPath): string[] {
  return real.flatMap((folder) =>
    rules
      .filter(({ path, access }) => access === "none" && isInside(path, folder) && existsSync(path))
      .map(({ path }) => join(written, relative(folder, path))),
  );
}

function denied(reason: string): ToolVerdict {
  return { action: "deny", reason };
}
