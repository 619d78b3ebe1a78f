import { setMaxListeners } from "node:events";
import { Cron } from "croner";
import type { Budget } from "../accounts/budget.ts";
import type { Backend } from "../core/backend.ts";
import { digestOf } from "../core/digest.ts";
import { invalidField, logIfBug, shuttingDown } from "../core/error.ts";
import { provenanceOf } from "../core/session.ts";
import { runOwnCode } from "../files/user-code.ts";
import type { SessionChange } from "../store/session-change.ts";
import type { Agent } from "./definitions/agent.ts";
import type { Schedule } from "./definitions/define.ts";
import { sharedSetUp } from "./execution/builtin-tools.ts";
import { Dispatcher } from "./execution/dispatcher.ts";
import { budgetsOfAgent } from "./execution/spending.ts";
import type { HostOptions, Services } from "./services.ts";
import { Journal } from "./sessions/journal.ts";
import { FolderLocks } from "./sessions/locks.ts";
import { removeOldOutput } from "./sessions/output.ts";
import { deleteIdleSessions } from "./sessions/removal.ts";
import { type Sessions, sessionsOf } from "./sessions/sessions.ts";
import { sharedWorkspace } from "./sessions/workspaces.ts";

/** Hosts the agents of one registry. */
export class Host {
  readonly #services: Services;
  readonly #dispatcher: Dispatcher;
  readonly #closing = new AbortController();
  readonly #jobs: Cron[] = [];
  /** Each agent as it was last loaded. Its hooks are called from here, so that they get events in order. */
  readonly #loaded = new Map<string, Agent>();
  #retaining: Promise<void> | undefined;

  constructor(options: HostOptions) {
    const { registry, store, nodes } = options;
    setMaxListeners(0, this.#closing.signal);
    this.#services = {
      ...options,
      registry: {
        names: () => registry.names(),
        get: async (name) => {
          const agent = await registry.get(name);
          this.#loaded.set(agent.name, agent);
          return agent;
        },
      },
      journal: new Journal(store, nodes, (change) => this.#callHooks(change)),
      locks: new FolderLocks(store.tickets, nodes, this.#closing.signal),
      senderFor:
        ({ owner, keyName }, from) =>
        (to, message, options) =>
          runOwnCode(() => {
            const sessions = this.sessionsOf(owner, keyName);
            const request = { ...options, message, sender: { authenticator: "session", id: from.id, type: "agent" } };
            if (typeof to !== "object" || to === null) return sessions.send(to, request);
            if (to.key === undefined) throw invalidField("key", "is needed to address a session without its id");
            return sessions.create({ ...request, agent: to.agent ?? from.agent, channel: to.channel, key: to.key });
          }),
    };
    this.#dispatcher = new Dispatcher(this.#services);
    const sweep = new Cron("@hourly", { unref: true }, () => removeOldOutput(options.outputsDir));
    this.#jobs.push(sweep);
    void sweep.trigger();
  }

  sessionsOf(owner: string, keyName?: string): Sessions {
    const closing = this.#closing.signal;
    return sessionsOf({ owner, keyName, services: this.#services, dispatcher: this.#dispatcher, closing });
  }

  /** The budgets of the agents that this person may use, and that can be loaded. */
  async budgetsFor(owner: string): Promise<Budget[]> {
    const usable = (await this.sessionsOf(owner).agents()).filter(({ problem }) => !problem);
    const { registry } = this.#services;
    return (await Promise.all(usable.map(async ({ name }) => budgetsOfAgent(await registry.get(name), name)))).flat();
  }

  /**
   * Does what a server does beyond answering requests: checks every agent, prewarms shared workspaces, takes up
   * unfinished sessions, deletes idle ones, and fires schedules as `scheduler`. Rejects with the mistakes of an agent that has any.
   */
  async serve(scheduler: string): Promise<void> {
    const { registry, team, log } = this.#services;
    const { backend } = await team.accountOf({ owner: scheduler });
    const agents = await Promise.all((await registry.names()).map((name) => registry.get(name)));
    if (!backend.gatesBuiltins)
      log.warn(`The ${backend.name} backend cannot gate Cursor's built-in tools, so agents run without them.`);
    await Promise.all(agents.map((agent) => this.#prewarm(backend, agent)));
    for (const agent of agents) {
      for (const schedule of agent.schedules) this.#schedule(agent.name, schedule, scheduler);
    }
    this.#dispatcher.adopt();
    const retain = new Cron("*/10 * * * *", { unref: true, protect: true }, () => {
      this.#retaining = deleteIdleSessions(this.#services, this.#closing.signal);
      return this.#retaining;
    });
    this.#jobs.push(retain);
    void retain.trigger();
  }

  /** Resolves when every session that ran here has finished its turn, or been handed over while it waits for a person. */
  drain(): Promise<void> {
    for (const job of this.#jobs) job.stop();
    return this.#dispatcher.drain();
  }

  async close(): Promise<void> {
    for (const job of this.#jobs) job.stop();
    await this.#dispatcher.close();
    await this.#services.shells.close();
    this.#closing.abort(shuttingDown());
    await this.#retaining;
  }

  async #prewarm(backend: Backend, agent: Agent): Promise<void> {
    const { name, workspaceDir, instructions } = agent;
    const { log } = this.#services;
    if (!workspaceDir || !backend.prewarm) return;
    try {
      await backend.prewarm(sharedSetUp(agent, await sharedWorkspace(workspaceDir)), instructions);
      log.info(`Prewarmed the workspace of ${name}.`);
    } catch (caught) {
      log.warn(`Could not prewarm the workspace of ${name}: ${logIfBug(log, caught, "prewarming failed").message}`);
    }
  }

  #schedule(agent: string, schedule: Schedule, caller: string): void {
    const { store, log } = this.#services;
    const { cron, timezone, message, key, ref, unattended } = schedule;
    const id = digestOf(JSON.stringify([agent, cron, timezone, message, key, ...(ref ? [ref] : [])]));
    const onError = (err: unknown): void => log.error({ err }, `a schedule of ${agent} could not fire`);
    // Nodes agree on the time that a firing was due, though their timers and clocks differ.
    let due: Date | null;
    const job = new Cron(cron, { timezone, catch: onError }, async () => {
      const at = due?.getTime();
      due = job.nextRun();
      if (at && (await store.claimFiring(id, at)))
        await this.sessionsOf(caller).create({ agent, message, key, ref, unattended, ifBusy: "queue", newTurn: true });
    });
    due = job.nextRun();
    this.#jobs.push(job);
  }

  #callHooks({ session: { id, owner, agent }, appended, tasks }: SessionChange): void {
    const onEvent = this.#loaded.get(agent)?.hooks.onEvent;
    if (!onEvent) return;
    for (const event of appended) {
      Promise.resolve(structuredClone(event))
        .then((copy) => onEvent(copy, { id, caller: owner, ...provenanceOf(tasks.get(event.turnId ?? "")) }))
        .catch((err: unknown) => this.#services.log.error({ err }, `the event hook of ${agent} failed`));
    }
  }
}
