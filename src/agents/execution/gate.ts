import { isDeepStrictEqual } from "node:util";
import { changes } from "../../cluster/nodes.ts";
import { CaretgateError } from "../../core/error.ts";
import type { Approval } from "../../core/session.ts";
import { denial } from "../../policy/enforce.ts";
import { isInside, locate } from "../../policy/paths.ts";
import type { PolicyContext, ToolUse } from "../../policy/policy.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import { controlTopic, type TakenTurn } from "../sessions/journal.ts";

export interface GatedCall extends ToolUse {
  readonly callId: string;
  readonly needsApproval?: boolean;
}

/** The agent that is at work, or one of its subagents. */
export interface Actor {
  readonly agent: Agent;
  readonly subagent: string | undefined;
  /** Aborts when its run is over. */
  readonly signal: AbortSignal;
}

/** Decides whether each tool call of one turn may run, asking a person where the policy says to. */
export class ToolGate {
  readonly scene: PolicyContext;
  /** Approvals that were given for calls of a run that had gone by then. Each covers that same call once. */
  grants: Approval[] = [];
  readonly #services: Services;
  readonly #turn: TakenTurn;
  readonly #maxCalls: number;
  #calls = 0;

  constructor(services: Services, turn: TakenTurn, agent: Agent) {
    const { id, owner, workspace } = turn.session;
    this.scene = { caller: owner, agent: agent.name, sessionId: id, workspace, home: services.privateHome };
    this.#services = services;
    this.#turn = turn;
    this.#maxCalls = agent.limits.maxToolCalls;
  }

  countCall(): void {
    if (++this.#calls <= this.#maxCalls) return;
    throw new CaretgateError("breaker", `The turn was stopped at its limit of ${this.#maxCalls} tool calls.`);
  }

  /** Gives the denial to show the model, or nothing if the call may run. */
  async check(
    { agent, subagent, signal }: Actor,
    { callId, needsApproval, ...use }: GatedCall,
  ): Promise<string | undefined> {
    const { journal } = this.#services;
    const verdict = await agent.policy.beforeTool(use, this.scene);
    if (verdict.action === "deny") return denial("This call", verdict);

    const { tool, args } = use;
    const granted = this.grants.findIndex(
      (grant) => grant.tool === tool && grant.subagent === subagent && isDeepStrictEqual(grant.args, args),
    );
    const [grant] = granted < 0 ? [] : this.grants.splice(granted, 1);
    if (!grant && verdict.action === "allow" && !needsApproval) return undefined;
    const request = {
      callId,
      tool,
      args,
      subagent,
      isUnconfined: use.kind === "builtin" && !(agent.sandbox && staysWithin(use, this.#turn.session.workspace)),
    };
    signal.throwIfAborted();
    const approval =
      grant ??
      (await this.decided(await journal.requestApproval(this.#turn, request, agent.limits.approvalTimeoutMs), signal));
    await journal.spendApproval(this.#turn, approval.id);
    return denialOf(approval);
  }

  /** Waits until someone has decided, or the approval has expired to a denial. It waits out a database outage too. */
  async decided(id: string, signal: AbortSignal): Promise<Approval> {
    const { store, nodes, journal } = this.#services;
    for await (const _ of changes(nodes, controlTopic(this.#turn.session.id), signal)) {
      const approval = await store.approval(id).catch(() => undefined);
      signal.throwIfAborted();
      if (approval?.decision) return approval;
      if (approval && approval.expiresAt <= Date.now()) {
        await journal.decide(approval, { decision: "deny", reason: "Nobody answered in time." });
      }
    }
    throw signal.reason;
  }
}

export function denialOf({ decision, reason }: Approval): string | undefined {
  return decision === "allow" ? undefined : `The approval for this call was denied.${reason ? ` ${reason}` : ""}`;
}

/** The sandbox holds only the shell. A file tool is as safe as its path, and nothing holds any other tool. */
export function staysWithin({ tool, args }: ToolUse, workspace: string): boolean {
  if (tool === "shell") return true;
  const isFileTool = ["read", "write", "delete", "grep", "ls"].includes(tool);
  return isFileTool && locate(String(args.path ?? "."), workspace).real.every((path) => isInside(path, workspace));
}
