// The tool that pushes a session's branch.
import { z } from "zod";
import { failure } from "../../core/failure.ts";
import type { Policy } from "../../policy/policy.ts";
import type { AgentTool } from "../definitions/agent.ts";
import { GIT_PUSH } from "../definitions/names.ts";
import { toolOf } from "../definitions/tools.ts";
import { branchTip, importCommits } from "./commits.ts";
import { explained, GitError } from "./git.ts";
import type { Remote } from "./remote.ts";
import { SessionRepository } from "./repository.ts";

export interface PushTarget {
  readonly workspace: string;
  readonly remote: Remote;
  readonly start: string;
}

/** The commit that this session pushed last. */
const PUSHED = "refs/caretgate/pushed";

const inputSchema = z.strictObject({
  force: z.boolean().optional().describe("Replace commits that you pushed before, after an amend or a rebase."),
});

/** `signal` is the turn's. */
export function pushTool(target: PushTarget, signal: AbortSignal): AgentTool {
  const repository = new SessionRepository(target.workspace, signal);
  const description = `Pushes the commits on ${repository.branch} to the same branch of the remote. Commit first.`;
  const checker = toolOf(GIT_PUSH, { description, inputSchema, execute: () => {} }, GIT_PUSH);
  return {
    ...checker,
    async prepare(args) {
      await checker.prepare(args);
      // Nobody is asked about a push that cannot be made, and what is pushed is what was there when they were asked.
      const tip = await branchTip(repository);
      if (tip === target.start && !(await repository.commitOf(PUSHED)))
        throw failure(
          `There is nothing to push: ${repository.branch} has no new commits. Commit on that branch first.`,
        );
      return { needsApproval: false, execute: (context) => push(target, tip, args.force === true, context.signal) };
    },
  };
}

/** The same policy, except that it judges a push as a built-in tool, and tells the approver what would be pushed. */
export function judgingPushes(policy: Policy, { workspace, remote }: PushTarget, signal: AbortSignal): Policy {
  const repository = new SessionRepository(workspace, signal);
  return {
    ...policy,
    async beforeTool(use, context) {
      if (use.tool !== GIT_PUSH) return policy.beforeTool(use, context);
      // A built-in tool asks unless a rule allows it, where an agent's own tool would not.
      const verdict = await policy.beforeTool({ ...use, kind: "builtin" }, context);
      const tip = verdict.action === "ask" && (await branchTip(repository).catch(() => undefined));
      if (!tip) return verdict;
      const effect = `The call pushes the commit ${tip} to the branch ${repository.branch} of ${remote.url}.`;
      return { ...verdict, reason: `${verdict.reason ?? ""} ${effect}`.trim() };
    },
  };
}

async function push(target: PushTarget, tip: string, force: boolean, signal: AbortSignal): Promise<string> {
  const { workspace, remote, start } = target;
  const repository = new SessionRepository(workspace, signal);
  const { branch } = repository;
  if ((await branchTip(repository)) !== tip)
    throw failure(`Nothing was pushed, because ${branch} moved while this call waited. Call it again.`);
  await importCommits(repository, tip, start);

  const name = `refs/heads/${branch}`;
  const pushed = await repository.commitOf(PUSHED);
  // A lease keeps what someone else has added to the branch.
  const lease = force && pushed ? [`--force-with-lease=${name}:${pushed}`] : [];
  const flags = ["--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", ...lease];
  const work = repository.git(["push", ...flags, "--", remote.url, `${tip}:${name}`], { remote });
  await explained(`push ${branch}`, work.catch(withAdvice));
  await repository.git(["update-ref", PUSHED, tip]);
  return `Pushed ${tip} to the branch ${branch} of ${remote.url}.`;
}

function withAdvice(caught: unknown): never {
  if (!(caught instanceof GitError)) throw caught;
  if (/\((stale info|fetch first)\)/.test(caught.message))
    throw new GitError("someone else has changed it on the remote, and their commits would be lost.");
  if (caught.message.includes("(non-fast-forward)"))
    throw new GitError("it lacks commits that were pushed before. To replace them, set force.");
  throw caught;
}
