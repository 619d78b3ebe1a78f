import { existsSync } from "node:fs";
import { changes } from "../../cluster/nodes.ts";
import { CaretgateError } from "../../core/error.ts";
import type { Approval } from "../../core/session.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import { agentFor } from "../sessions/access.ts";
import { openCalls } from "../sessions/history.ts";
import { controlTopic, OUTCOME_UNKNOWN, type TakenTurn, TurnIsOver } from "../sessions/journal.ts";
import { AgentLoop } from "./agent-loop.ts";
import type { TurnContext } from "./context.ts";
import { EventWriter } from "./event-writer.ts";
import { ToolGate } from "./gate.ts";
import { checkpointKey } from "./past.ts";
import { principalOf } from "./spending.ts";
import { enterWorkspace } from "./workspace.ts";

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
  /** How many of its runs wait for a slot. */
  #queued = 0;

  constructor(services: Services, turn: TakenTurn, shutdown: AbortSignal) {
    this.#services = services;
    this.#turn = turn;
    this.#shutdown = shutdown;
    this.#signal = AbortSignal.any([shutdown, this.#over.signal]);
    this.#writer = new EventWriter(
      (events) => services.journal.record(turn, events),
      (error) => this.#over.abort(error),
    );
  }

  /** Rejects only if the database fails. The turn is then still unsettled, and is taken up again later. */
  async run(): Promise<void> {
    void this.#watchForInterrupt();
    try {
      await this.#work().catch((caught: unknown) => this.#fail(caught));
    } catch (caught) {
      if (!(caught instanceof TurnIsOver)) throw caught;
    } finally {
      this.#over.abort(new TurnIsOver());
    }
  }

  async #work(): Promise<void> {
    const { journal, store } = this.#services;
    const { session, task, isInherited } = this.#turn;
    if (isInherited && !(await journal.isWaiting(this.#turn))) throw stopped();
    const defined = await agentFor(this.#services, principalOf(this.#turn), session.agent);
    const context = this.#contextFor(defined);
    const agent = await enterWorkspace(context, defined, this.#signal);
    const decided = isInherited ? await this.#takeOver(context.gate) : [];

    const loop = new AgentLoop(context, { agent, subagent: undefined, signal: this.#signal });
    const answer = task.call ? undefined : await loop.run();
    if (task.call && decided.every(({ state }) => state.type === "allowed")) await loop.callDirectly(task.call);

    await this.#writer.flush();
    const seq = await journal.settle(this.#turn);
    if (!answer?.checkpoint) return;
    await answer.run.save(checkpointKey(session.id, seq, agent), answer.checkpoint);
    // Whoever saw the turn settle may have deleted the session already, and the save has brought its conversation back.
    if ((await store.find({ id: session.id })).length === 0) await store.delete(session.id);
  }

  async #fail(caught: unknown): Promise<void> {
    const { journal, log } = this.#services;
    if (caught instanceof TurnIsOver) return;
    await this.#writer.flush();
    // The next node to start takes the turn over as it is.
    if (this.#shutdown.aborted && (await journal.isWaiting(this.#turn))) return;
    const error = CaretgateError.from(caught);
    if (error.code === "internal")
      log.error({ err: error.cause }, `session ${this.#turn.session.id} met an unexpected failure`);
    await journal.settle(this.#turn, error);
  }

  #contextFor(agent: Agent): TurnContext {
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
      whileQueued: (wait) => this.#whileQueued(wait),
    };
  }

  /** Closes the calls that another node left open, once their approvals are decided. Gives those approvals. */
  async #takeOver(gate: ToolGate): Promise<readonly Approval[]> {
    const { journal, store } = this.#services;
    const { session, position } = this.#turn;
    await journal.setQueued(this.#turn, () => false);
    const open = await journal.openApprovals(this.#turn);
    const decided = await Promise.all(open.map(({ id }) => gate.decided(id, this.#signal)));
    const refusals = new Map<string, string | undefined>();
    for (const approval of decided) refusals.set(approval.callId, await gate.actOn(approval, true));
    for (const { callId, subagent } of openCalls(await store.events(session.id, position))) {
      const output = refusals.get(callId) ?? OUTCOME_UNKNOWN;
      this.#writer.add({ type: "tool.finished", subagent, callId, output, isError: true });
    }
    return decided;
  }

  async #whileQueued(wait: Promise<void>): Promise<void> {
    const update = (): Promise<void> => this.#services.journal.setQueued(this.#turn, () => this.#queued > 0);
    this.#queued++;
    await Promise.all([update(), wait]).finally(() => this.#queued--);
    if (!this.#signal.aborted) await update();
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
}
