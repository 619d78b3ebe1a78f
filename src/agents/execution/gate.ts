import { isDeepStrictEqual } from "node:util";
import { changes } from "../../cluster/nodes.ts";
import { UNATTENDED } from "../../core/call-outcome.ts";
import { CaretgateError } from "../../core/error.ts";
import { type Approval, provenanceOf, type Question } from "../../core/session.ts";
import { denial } from "../../policy/enforce.ts";
import { reachesBelow } from "../../policy/guard.ts";
import { isInside, locate } from "../../policy/paths.ts";
import type { PolicyContext, ToolUse, ToolVerdict } from "../../policy/policy.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import { controlTopic, type TakenTurn, TurnIsOver } from "../sessions/journal.ts";
import { outputDirOf } from "../sessions/output.ts";
import { resultOf, unanswered } from "./ask-user.ts";
import { basisOf, identityOf, writeProblem } from "./proposal.ts";
import type { ToolOutput } from "./run-tool.ts";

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
}

/** Leave to run a call, once it is spent. */
export interface Permit extends Pick<ToolVerdict, "leaveOut"> {
  readonly type: "permitted";
  readonly approval?: Approval;
}

export interface Refusal {
  readonly type: "refused";
  /** For the model to read. */
  readonly output: string;
  readonly endsTurn: boolean;
}

export type Ruling = Permit | Refusal;

/** Ends a turn whose call was denied with `endTurn`, even from within a subagent. */
export class TurnDenied extends CaretgateError {
  constructor(tool: string, { output }: Refusal) {
    super("forbidden", `The turn was ended at a call to ${tool}. ${output}`);
  }
}

const CHANGED = "Something changed after this call was first shown, so it is asked again.";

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
      ...provenanceOf(turn.task),
    };
    this.#services = services;
    this.#turn = turn;
    this.#maxCalls = agent.limits.maxToolCalls;
  }

  countCall(): void {
    if (++this.#calls <= this.#maxCalls) return;
    throw new CaretgateError("breaker", `The turn was stopped at its limit of ${this.#maxCalls} tool calls.`);
  }

  /** Judges a call, and waits for a person if it needs one. `isStale` says that the files changed under its approval. */
  async check(asker: Asker, call: GatedCall, isStale = false): Promise<Ruling> {
    const { callId, needsApproval, ...use } = call;
    const { agent, subagent, signal } = asker;
    const verdict = await agent.policy.beforeTool(use, this.context);
    if (verdict.action === "deny") return refusal(denial("This call", verdict), verdict.endTurn);

    const needsPerson = verdict.action === "ask" || needsApproval === true;
    const problem = await writeProblem(use, needsPerson);
    if (problem) return refusal(problem);
    const { tool, args } = use;
    const permit: Permit = { type: "permitted", leaveOut: verdict.leaveOut };
    let approval = this.#takeGrant({ tool, args, subagent });
    if (!approval) {
      if (!needsPerson) return permit;
      const isUnconfined = use.kind === "builtin" && !(agent.sandbox && staysWithin(use, this.#turn.session.workspace));
      const reason = [isStale && CHANGED, verdict.action === "ask" && verdict.reason].filter(Boolean).join(" ");
      const basis = await basisOf(use, this.context, verdict.reason);
      const request = { callId, tool, args, subagent, isUnconfined, reason: reason || undefined, ...basis };
      if (!isStale && (await this.#services.store.isCovered(this.#turn.session.id, identityOf(request)))) return permit;
      if (this.#isUnattended(agent)) return refusal(`${UNATTENDED} ${reason}`.trim());
      signal.throwIfAborted();
      const id = await this.#services.journal.requestApproval(this.#turn, request, agent.limits.approvalTimeoutMs);
      this.#logWaiting({ id, kind: "approval", tool });
      approval = await asker.whileAsking(this.#decided(id, signal));
    }
    if (approval.state.type !== "allowed") return this.refuse(approval);
    // A folder may have gained a denied file while the approval waited.
    const isOnFolder = use.kind === "builtin" && reachesBelow(tool);
    const { action, leaveOut } = isOnFolder ? await agent.policy.beforeTool(use, this.context) : verdict;
    if (
      action !== "deny" &&
      (!approval.basis || approval.basis === (await basisOf(use, this.context, verdict.reason)).basis)
    )
      return { type: "permitted", leaveOut, approval };
    await this.#services.journal.closeApproval(this.#turn, approval.id);
    return this.check(asker, call, true);
  }

  /** Puts a question to the user, and gives the answer as its call's result. */
  async ask(asker: Asker, call: Pick<GatedCall, "callId" | "tool">, question: Question): Promise<ToolOutput> {
    const { agent, subagent, signal } = asker;
    if (this.#isUnattended(agent)) return unanswered("Nobody is there to give one.");
    signal.throwIfAborted();
    const id = await this.#services.journal.ask(
      this.#turn,
      { ...call, subagent },
      question,
      agent.limits.approvalTimeoutMs,
    );
    this.#logWaiting({ id, kind: "question", tool: call.tool });
    return this.takeAnswer(await asker.whileAsking(this.#decided(id, signal)));
  }

  /** Acts on a question that has been answered, or has expired. */
  async takeAnswer(question: Approval): Promise<ToolOutput> {
    await this.#services.journal.closeApproval(this.#turn, question.id);
    return resultOf(question);
  }

  /** Uses a permit up. This comes before the call runs, so that a crash cannot make one approval cover two calls. */
  async spend({ approval }: Permit): Promise<void> {
    if (!approval) return;
    const isForSession = approval.state.type === "allowed" && approval.state.isForSession;
    await this.#services.journal.closeApproval(
      this.#turn,
      approval.id,
      isForSession ? identityOf(approval) : undefined,
    );
  }

  /** Keeps the approval of a call that could not run, for when the model makes that call again. */
  keep({ approval }: Permit): void {
    if (approval) this.#grants.push(approval);
  }

  /** Waits for the decision on an approval that another node asked for. If it allows, the next such call needs no other. */
  async inherit({ id, kind, tool, state }: Approval, signal: AbortSignal): Promise<Approval> {
    if (state.type === "pending") this.#logWaiting({ id, kind, tool });
    const approval = await this.#decided(id, signal);
    if (kind === "approval" && approval.state.type === "allowed") this.#grants.push(approval);
    return approval;
  }

  /** Acts on an approval that was denied. */
  async refuse({ id, state }: Approval): Promise<Refusal> {
    await this.#services.journal.closeApproval(this.#turn, id);
    const { reason = "", endsTurn = false } = state.type === "denied" ? state : {};
    return refusal(`The approval for this call was denied. ${reason}`.trim(), endsTurn);
  }

  #isUnattended(agent: Agent): boolean {
    return agent.unattended || this.#turn.task.unattended === true;
  }

  #takeGrant({ tool, args, subagent }: Pick<Approval, "tool" | "args" | "subagent">): Approval | undefined {
    const index = this.#grants.findIndex(
      (grant) => grant.tool === tool && grant.subagent === subagent && isDeepStrictEqual(grant.args, args),
    );
    return index < 0 ? undefined : this.#grants.splice(index, 1)[0];
  }

  /** The arguments stay out of the log, since they may hold secrets. */
  #logWaiting({ id, kind, tool }: Pick<Approval, "id" | "kind" | "tool">): void {
    const { id: sessionId, agent } = this.#turn.session;
    const wish = kind === "question" ? "asks its user" : `asks to call ${tool}`;
    this.#services.log.info(`The ${kind} ${id} is waiting: ${agent} ${wish} in session ${sessionId}.`);
  }

  /** Waits until someone has decided, or the approval has expired to a denial. It waits out a database outage too. */
  async #decided(id: string, signal: AbortSignal): Promise<Approval> {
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

function refusal(output: string, endsTurn = false): Refusal {
  return { type: "refused", output, endsTurn };
}

/** The sandbox holds only the shell. A file tool is as safe as its path, and nothing holds any other tool. */
export function staysWithin({ tool, args }: ToolUse, workspace: string): boolean {
  if (tool === "shell") return true;
  const isFileTool = ["read", "write", "delete", "grep", "ls"].includes(tool);
  return isFileTool && locate(String(args.path ?? "."), workspace).real.every((path) => isInside(path, workspace));
}
