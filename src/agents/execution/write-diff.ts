import type { ToolUse } from "../../policy/policy.ts";
import { staysWithin } from "./gate.ts";
import { readTarget, shownWrite } from "./target-file.ts";

/** Bounds on the work of comparing, and on what the log gains. */
const [MAX_FILE_LENGTH, MAX_CHANGED_LINES, MAX_DIFF_LENGTH] = [1_000_000, 1000, 100_000];

/**
 * The hunks of a unified diff from a file as it is now to what a built-in write would make it. There is none for a new
 * file, or for one outside the workspace, whose old text the session's owner may have no right to read.
 */
export async function diffOfWrite(use: ToolUse, workspace: string): Promise<string | undefined> {
  if (use.tool !== "write" || !staysWithin(use, workspace)) return undefined;
  const file = await readTarget(String(use.args.path));
  if (file.type !== "text") return undefined;
  const { before, after } = shownWrite(file, String(use.args.content));
  if (Math.max(before.length, after.length) > MAX_FILE_LENGTH) return undefined;
  const { formatPatch, OMIT_HEADERS, structuredPatch } = await import("diff");
  const patch = structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength: MAX_CHANGED_LINES });
  const diff = patch && formatPatch(patch, OMIT_HEADERS).replace(/\n$/, "");
  return diff !== undefined && diff.length <= MAX_DIFF_LENGTH ? diff : undefined;
}
