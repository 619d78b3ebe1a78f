import { isDeepStrictEqual } from "node:util";
import { changes } from "../../cluster/nodes.ts";
import { CaretgateError } from "../../core/error.ts";
import type { Approval } from "../../core/session.ts";
import { denial } from "../../policy/enforce.ts";
import { isInside, locate } from "../../policy/paths.ts";
import type { PolicyContext, ToolUse } from "../../policy/policy.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import { controlTopic, type TakenTurn, TurnIsOver } from "../sessions/journal.ts";
import { outputDirOf } from "../sessions/output.ts";

export interface GatedCall extends ToolUse {
  readonly callId: string;
  readonly needsApproval?: boolean;
}

/** Whoever makes a call. */
export interface Asker {
  readonly agent: Agent;
  readonly subagent: string | undefined;
  readonly signal: AbortSignal;
  /** Is given the wait for a person. */
  whileAsking<T>(wait: Promise<T>): Promise<T>;
  /** Whether the run that made the call has gone since. */
  isCutOff(): boolean;
}

const CALL_AGAIN =
  "This call was approved, but has not run because the connection was lost. Make exactly the same call again.";

/** Decides whether each tool call of one turn may run, asking a person where the policy says to. */
export class ToolGate {
  readonly context: PolicyContext;
  readonly #services: Services;
  readonly #turn: TakenTurn;
  readonly #maxCalls: number;
  /** Approvals that were given after their run had gone. Each covers that same call once. */
  readonly #grants: Approval[] = [];
  #calls = 0;

  constructor(services: Services, turn: TakenTurn, agent: Agent) {
    const { id, owner, workspace } = turn.session;
    const outputDir = outputDirOf(services, id);
    this.context = {
      caller: owner,
      agent: agent.name,
      sessionId: id,
      workspace,
      outputDir,
      home: services.shells.foldersOf(id).home,
    };
    this.#services = services;
    this.#turn = turn;
    this.#maxCalls = agent.limits.maxToolCalls;
  }

  countCall(): void {
    if (++this.#calls <= this.#maxCalls) return;
    throw new CaretgateError("breaker", `The turn was stopped at its limit of ${this.#maxCalls} tool calls.`);
  }

  /** Gives the refusal to show the model, or nothing if the call may run. */
  async check(asker: Asker, { callId, needsApproval, ...use }: GatedCall): Promise<string | undefined> {
    const { agent, subagent, signal } = asker;
    const verdict = await agent.policy.beforeTool(use, this.context);
    if (verdict.action === "deny") return denial("This call", verdict);

    const { tool, args } = use;
    const granted = this.#grants.findIndex(
      (grant) => grant.tool === tool && grant.subagent === subagent && isDeepStrictEqual(grant.args, args),
    );
    const [grant] = granted < 0 ? [] : this.#grants.splice(granted, 1);
    if (grant) return this.actOn(grant, asker.isCutOff());
    if (verdict.action === "allow" && !needsApproval) return undefined;

    signal.throwIfAborted();
    const isUnconfined = use.kind === "builtin" && !(agent.sandbox && staysWithin(use, this.#turn.session.workspace));
    const request = { callId, tool, args, subagent, isUnconfined };
    const id = await this.#services.journal.requestApproval(this.#turn, request, agent.limits.approvalTimeoutMs);
    return this.actOn(await asker.whileAsking(this.decided(id, signal)), asker.isCutOff());
  }

  /** Gives the refusal that a decided approval comes to, or nothing if its call may run now. */
  async actOn(approval: Approval, isCutOff: boolean): Promise<string | undefined> {
    const { state } = approval;
    if (state.type === "allowed" && isCutOff) {
      this.#grants.push(approval);
      return CALL_AGAIN;
    }
    await this.#services.journal.closeApproval(this.#turn, approval.id);
    if (state.type === "allowed") return undefined;
    return `The approval for this call was denied.${state.type === "denied" && state.reason ? ` ${state.reason}` : ""}`;
  }

  /** Waits until someone has decided, or the approval has expired to a denial. It waits out a database outage too. */
  async decided(id: string, signal: AbortSignal): Promise<Approval> {
    const { store, nodes, journal } = this.#services;
    for await (const _ of changes(nodes, controlTopic(this.#turn.session.id), signal)) {
      const approval = await store.approval(id).catch(() => undefined);
      signal.throwIfAborted();
      switch (approval?.state.type) {
        case "allowed":
        case "denied":
          return approval;
        case "expired":
          await journal.decide(approval, { decision: "deny", reason: "Nobody answered in time." });
          break;
        case "closed":
          throw new TurnIsOver();
      }
    }
    throw signal.reason;
  }
}

/** The sandbox holds only the shell. A file tool is as safe as its path, and nothing holds any other tool. */
export function staysWithin({ tool, args }: ToolUse, workspace: string): boolean {
  if (tool === "shell") return true;
  const isFileTool = ["read", "write", "delete", "grep", "ls"].includes(tool);
  return isFileTool && locate(String(args.path ?? "."), workspace).real.every((path) => isInside(path, workspace));
}
