import { existsSync } from "node:fs";
import { changes } from "../../cluster/nodes.ts";
import { digestOf } from "../../core/digest.ts";
import { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { Approval, SessionEvent } from "../../core/session.ts";
import { type Message, textPart } from "../../core/transcript.ts";
import type { RebuildReason } from "../../runs/continuation.ts";
import { UsageRecorder } from "../../runs/usage-recorder.ts";
import type { CheckpointKey } from "../../store/checkpoints.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import { agentFor } from "../sessions/access.ts";
import { messagesOf, openCalls } from "../sessions/history.ts";
import { controlTopic, OUTCOME_UNKNOWN, type TakenTurn, TurnIsOver } from "../sessions/journal.ts";
import { type Answer, Conversation, type Opening, type TurnContext } from "./agent-loop.ts";
import { EventWriter } from "./event-writer.ts";
import { denialOf, ToolGate } from "./gate.ts";

const CALL_AGAIN =
  "This call was approved, but has not run because the connection was lost. Make exactly the same call again.";

export function stopped(): CaretgateError {
  return new CaretgateError(
    "unavailable",
    "Caretgate stopped during this turn. Nothing was run again; send a message to go on.",
  );
}

/** Takes one turn of a session to its end, unless an interrupt or another node gets there first. */
export class TurnRunner {
  readonly #services: Services;
  readonly #turn: TakenTurn;
  readonly #shutdown: AbortSignal;
  readonly #over = new AbortController();
  readonly #signal: AbortSignal;
  readonly #writer: EventWriter;
  readonly #recorder: UsageRecorder;

  constructor(services: Services, turn: TakenTurn, shutdown: AbortSignal) {
    const { id, owner, agent } = turn.session;
    this.#services = services;
    this.#turn = turn;
    this.#shutdown = shutdown;
    this.#signal = AbortSignal.any([shutdown, this.#over.signal]);
    this.#writer = new EventWriter(
      (events) => services.journal.record(turn, events),
      (error) => this.#over.abort(error),
    );
    this.#recorder = new UsageRecorder(services.sinks, { requestId: newId("req_"), owner, client: `agent/${agent}` });
    this.#recorder.conversation = id;
  }

  /** Rejects only if the database fails. The turn is then still unsettled, and is taken up again later. */
  async run(): Promise<void> {
    void this.#watchForInterrupt();
    let outcome: Parameters<UsageRecorder["close"]>[0] = "cancelled";
    try {
      outcome = await this.#work().then(
        () => "done" as const,
        (caught: unknown) => this.#fail(caught),
      );
    } catch (caught) {
      if (!(caught instanceof TurnIsOver)) throw caught;
    } finally {
      this.#over.abort(new TurnIsOver());
      if (this.#recorder.continuation) await this.#recorder.close(outcome);
    }
  }

  async #work(): Promise<void> {
    const { journal, sinks } = this.#services;
    const { session, task, isInherited } = this.#turn;
    let unspent = isInherited ? await journal.unspentApprovals(this.#turn) : [];
    // Only a turn that was waiting for a person goes on. Any other may have been in the middle of something.
    if (isInherited && unspent.length === 0) throw stopped();
    const agent = await agentFor(this.#services, session.owner, session.agent);
    const stage = this.#setStage(agent);

    let answer: Answer | undefined;
    for (;;) {
      if (unspent.length > 0) await this.#awaitDecisions(stage.gate, unspent);
      try {
        if (task.call) await this.#callDirectly(stage, agent, task.call, unspent);
        else answer = await this.#converse(stage, agent);
        break;
      } catch (caught) {
        // Upstream may drop a run long before a person answers it. That costs a new run, and not the turn.
        if (this.#signal.aborted || !(caught instanceof CaretgateError) || !caught.retryable) throw caught;
        const known = new Set(unspent.map(({ id }) => id));
        unspent = await journal.unspentApprovals(this.#turn);
        if (unspent.every(({ id }) => known.has(id))) throw caught;
      }
    }

    await this.#writer.flush();
    const seq = await journal.settle(this.#turn);
    if (answer) await this.#save(this.#keyOf(agent, seq), answer).catch(sinks.onTrouble);
  }

  async #save(key: CheckpointKey, { checkpoint, tokens }: Answer): Promise<void> {
    if (!checkpoint) return;
    const { checkpoints, store } = this.#services;
    const { id, owner } = this.#turn.session;
    await checkpoints.save(owner, { ...key, conversation: id, tokens }, checkpoint);
    // Whoever saw the turn settle may have deleted the session already, and this has brought its conversation back.
    if ((await store.find({ id })).length === 0) await store.delete(id);
  }

  async #fail(caught: unknown): Promise<CaretgateError["code"]> {
    const { journal } = this.#services;
    if (caught instanceof TurnIsOver) throw caught;
    await this.#writer.flush();
    // The next node to start takes over a turn that waits for a person.
    if (this.#shutdown.aborted && (await journal.unspentApprovals(this.#turn)).length > 0) throw new TurnIsOver();
    const error = CaretgateError.from(caught);
    if (error.code === "internal") this.#report(error.cause);
    await journal.settle(this.#turn, error);
    return error.code;
  }

  #setStage(agent: Agent): TurnContext {
    const path = this.#turn.session.workspace;
    if (!existsSync(path)) {
      const hint = "With several nodes, workspaces must be on a volume that all of them share";
      throw new CaretgateError("conflict", `The session's workspace ${path} is not on this machine. ${hint}.`);
    }
    return {
      services: this.#services,
      turn: this.#turn,
      gate: new ToolGate(this.#services, this.#turn, agent),
      writer: this.#writer,
      recorder: this.#recorder,
    };
  }

  /** Waits for the approvals of a run that has gone, and closes its calls, so that a new run can take up from there. */
  async #awaitDecisions(gate: ToolGate, approvals: readonly Approval[]): Promise<void> {
    const decided = await Promise.all(approvals.map(({ id }) => gate.decided(id, this.#signal)));
    gate.grants = decided.filter(({ decision }) => decision === "allow");
    await this.#writer.flush();
    for (const { callId, subagent } of openCalls(await this.#events(this.#turn.position))) {
      const approval = decided.find((approval) => approval.callId === callId);
      const output = approval ? (denialOf(approval) ?? CALL_AGAIN) : OUTCOME_UNKNOWN;
      this.#writer.add({ type: "tool.finished", subagent, callId, output, isError: true });
    }
    await this.#writer.flush();
    for (const { id, decision } of decided)
      if (decision === "deny") await this.#services.journal.spendApproval(this.#turn, id);
  }

  async #callDirectly(
    stage: TurnContext,
    agent: Agent,
    { tool, args }: NonNullable<TakenTurn["task"]["call"]>,
    decided: readonly Approval[],
  ): Promise<void> {
    if (decided.length > stage.gate.grants.length) return;
    const actor = { agent, subagent: undefined, signal: this.#signal };
    await new Conversation(stage, actor).call({ id: newId("call_"), name: tool, input: args });
  }

  async #converse(stage: TurnContext, agent: Agent): Promise<Answer> {
    const { checkpoints } = this.#services;
    const { completed_seq } = this.#turn.session;
    const run = (opening: Opening): Promise<Answer> =>
      new Conversation(stage, { agent, subagent: undefined, signal: this.#signal }).run(opening);

    const found = completed_seq > 0 ? await checkpoints.find(this.#keyOf(agent, completed_seq)) : undefined;
    let reason: RebuildReason = found === "other_system" ? "system_changed" : "unknown_history";
    if (typeof found === "object") {
      this.#recorder.continuation = { way: "checkpoint" };
      try {
        return await run({ messages: messagesOf(await this.#events(completed_seq)), from: found });
      } catch (caught) {
        if (!(caught instanceof CaretgateError) || caught.code !== "conversation_lost") throw caught;
        await checkpoints.drop(found);
        reason = "checkpoint_lost";
      }
    }
    const messages = messagesOf(await this.#events(0));
    this.#recorder.continuation = messages.length === 1 ? { way: "new" } : { way: "rebuilt", reason };
    return run({ messages: [this.#introduction(), ...messages] });
  }

  #introduction(): Message {
    const { id, owner } = this.#turn.session;
    return { role: "system", content: [textPart(`This is session ${id}. Its caller is ${JSON.stringify(owner)}.`)] };
  }

  #keyOf(agent: Agent, seq: number): CheckpointKey {
    return { digest: `${this.#turn.session.id} ${seq}`, system: digestOf(agent.instructions) };
  }

  async #events(after: number): Promise<readonly SessionEvent[]> {
    return await this.#services.store.events(this.#turn.session.id, after);
  }

  async #watchForInterrupt(): Promise<void> {
    const { nodes, store } = this.#services;
    const { id } = this.#turn.session;
    for await (const _ of changes(nodes, controlTopic(id), this.#signal)) {
      // While the database is down, nobody can interrupt either.
      const found = await store.find({ id }).catch(() => undefined);
      const isStillOurs = found?.[0]?.turn_id === this.#turn.id && found[0].runner === nodes.id;
      if (found && !isStillOurs) this.#over.abort(new TurnIsOver());
    }
  }

  #report(err: unknown): void {
    this.#services.log.error({ err }, `session ${this.#turn.session.id} met an unexpected failure`);
  }
}
