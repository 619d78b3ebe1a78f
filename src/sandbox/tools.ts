/** Holds the built-in tools that run outside the sandbox, on files and addresses, to the sandbox's bounds. */
import { existsSync } from "node:fs";
import type { Json } from "../core/transcript.ts";
import { isOwnOutput } from "../policy/guard.ts";
import { isInside, locate, type ResolvedPath } from "../policy/paths.ts";
import { HOST } from "../policy/platform.ts";
import type { Policy, PolicyContext, ToolUse } from "../policy/policy.ts";
import { type Entry, walk } from "../policy/walk.ts";
import { type Access, accessTo, type Bounds } from "./bounds.ts";
import { outOfReach } from "./egress.ts";
import { allowsUrl } from "./hosts.ts";
import type { Shell } from "./shell.ts";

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
  const { sandbox } = shell.settings;
  if (!sandbox) return policy;
  return {
    ...policy,
    async beforeTool(use, context) {
      if (use.kind !== "builtin") return policy.beforeTool(use, context);
      const reason =
        use.tool === "fetch"
          ? fetchRefusal(sandbox.network, use.args.url)
          : await fileRefusal(use, shell, context).catch(() => "This is not a path.");
      return reason ? { action: "deny", reason } : policy.beforeTool(use, context);
    },
  };
}

function fetchRefusal(network: readonly string[], address: Json | undefined): string | undefined {
  const url = URL.parse(String(address));
  return url && allowsUrl(network, url) ? undefined : outOfReach(url?.host || "This address");
}

async function fileRefusal({ tool, args }: ToolUse, shell: Shell, context: PolicyContext): Promise<string | undefined> {
  if (!Object.hasOwn(PATHS, tool)) return undefined;
  const [key = "", wanted] = PATHS[tool] ?? [];
  const place = locate(String(args[key] || "."), shell.settings.workspace, shell.folders.home);
  if (isOwnOutput(tool, place, { ...context, platform: HOST })) return undefined;
  const { bounds } = shell;
  const granted = place.real.map((path) => accessTo(bounds, path));
  if (granted.includes("none")) {
    return `This path is outside the sandbox. Work in the workspace, or keep temporary files in ${shell.folders.temp}.`;
  }
  if (wanted === "write" && granted.includes("read")) return "This path is read-only in the sandbox.";
  if ((tool === "grep" || tool === "delete") && holdsHidden(bounds, place)) {
    return "This folder holds files that are outside the sandbox. Name a narrower one, or use the shell.";
  }
  if (tool !== "grep") return undefined;
  // Cursor's grep follows links.
  let wayOut: string | undefined;
  function skips(entry: Entry): boolean {
    if (entry.kind !== "link") return false;
    const isHidden = entry.real.some((path) => existsSync(path) && accessTo(bounds, path) === "none");
    if (isHidden || holdsHidden(bounds, entry)) wayOut ??= entry.written;
    return wayOut !== undefined;
  }
  const { isComplete } = await walk(place, { followsLinks: true, matters: () => false, skips }, HOST);
  if (wayOut) return `The link ${wayOut} leads outside the sandbox. Name a narrower folder, or search from the shell.`;
  return isComplete ? undefined : "This folder is too large to check for links. Search it from the shell.";
}

function holdsHidden({ rules }: Bounds, { real }: ResolvedPath): boolean {
  return rules.some(
    ({ path, access }) => access === "none" && real.some((folder) => isInside(path, folder)) && existsSync(path),
  );
}
