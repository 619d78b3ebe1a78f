import { existsSync } from "node:fs";
import { changes } from "../../cluster/nodes.ts";
import { CaretgateError } from "../../core/error.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import { agentFor } from "../sessions/access.ts";
import { controlTopic, type TakenTurn, TurnIsOver } from "../sessions/journal.ts";
import { AgentLoop } from "./agent-loop.ts";
import type { TurnContext } from "./context.ts";
import { EventWriter } from "./event-writer.ts";
import { ToolGate } from "./gate.ts";
import { checkpointKey } from "./past.ts";
import { principalOf } from "./spending.ts";
import { takeOver } from "./take-over.ts";
import { setDeadline, TokenCap } from "./turn-limits.ts";
import { enterWorkspace } from "./workspace.ts";

export function stopped(why = "Caretgate stopped during this turn."): CaretgateError {
  return new CaretgateError("unavailable", `${why} Nothing was run again; send a message to go on.`);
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
  async run(earlierFailure?: CaretgateError): Promise<void> {
    void this.#watchForInterrupt();
    try {
      await this.#work(earlierFailure).catch((caught: unknown) => this.#fail(caught));
    } catch (caught) {
      if (!(caught instanceof TurnIsOver)) throw caught;
    } finally {
      this.#over.abort(new TurnIsOver());
    }
  }

  async #work(earlierFailure: CaretgateError | undefined): Promise<void> {
    const { journal, store } = this.#services;
    const { session, task, isInherited } = this.#turn;
    if (isInherited && !(await journal.isWaiting(this.#turn))) throw stopped(earlierFailure?.message);
    const defined = await agentFor(this.#services, principalOf(this.#turn), session.agent);
    await setDeadline(this.#services, this.#turn, defined, this.#over);
    const context = this.#contextFor(defined);
    const agent = await enterWorkspace(context, defined, this.#signal);
    const actor = { agent, subagent: undefined, signal: this.#signal };
    const hasResumedCall = isInherited && (await takeOver(context, actor));

    const loop = new AgentLoop(context, actor);
    const answer = task.call ? undefined : await loop.run();
    if (task.call && !hasResumedCall) await loop.callDirectly(task.call);

    await this.#writer.flush();
    const seq = await journal.settle(this.#turn, answer?.result);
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
      tokens: new TokenCap(this.#turn, agent),
      writer: this.#writer,
      whileQueued: (wait) => this.#whileQueued(wait),
    };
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
