// What a call would do to the files as they are now, which is what an approval is given for.
import { digestOf } from "../../core/digest.ts";
import type { ApprovalRequest } from "../../core/session.ts";
import type { Json } from "../../core/transcript.ts";
import { linkTargets } from "../../policy/index.ts";
import type { PolicyContext, ToolUse } from "../../policy/policy.ts";
import { doubtAbout, lossIn, readTarget } from "./target-file.ts";

/**
 * Where a call's paths lead, and a digest that changes when that does, or the file that the call would replace, or the
 * `reason` that an approver is given.
 */
export async function basisOf(
  use: ToolUse,
  context: PolicyContext,
  reason?: string,
): Promise<Pick<ApprovalRequest, "links" | "basis">> {
  const links = linkTargets(use, context);
  const changesFile = use.kind === "builtin" && (use.tool === "write" || use.tool === "delete");
  const file = changesFile ? await readTarget(String(use.args.path)) : undefined;
  return {
    links: links.length > 0 ? links : undefined,
    basis: digestOf(JSON.stringify([links, file?.fingerprint, reason])),
  };
}

/** Says why a write must be refused, if it must: it would lose text, or might differ from what a person `isShown`. */
export async function writeProblem({ kind, tool, args }: ToolUse, isShown: boolean): Promise<string | undefined> {
  if (kind !== "builtin" || tool !== "write") return undefined;
  const [path, content] = [String(args.path), String(args.content)];
  const file = await readTarget(path);
  const problem = isShown ? doubtAbout(path, file, content) : lossIn(file, content);
  return problem && `Nothing was written. ${problem}`;
}

/** The same for identical calls: by one actor, under the same confinement, whose paths lead to the same places. */
export function identityOf({ tool, args, subagent, isUnconfined, links }: ApprovalRequest): string {
  return digestOf(JSON.stringify([tool, args, subagent, isUnconfined, links], inKeyOrder));
}

function inKeyOrder(_key: string, value: Json): Json {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
