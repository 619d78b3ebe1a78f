import { rm } from "node:fs/promises";
import type { z } from "zod";
import type { Principal } from "../../accounts/account.ts";
import { changes } from "../../cluster/nodes.ts";
import { CaretgateError, invalidField, logIfBug } from "../../core/error.ts";
import { hasCode } from "../../core/failure.ts";
import { isId, newId } from "../../core/ids.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { CostTotals } from "../../core/ledger.ts";
import type { SessionEvent, Task } from "../../core/session.ts";
import type { JsonObject } from "../../core/transcript.ts";
import type { SessionSummary } from "../../store/sessions.ts";
import { diffOf, originOf } from "../checkout/checkout.ts";
import { branchOf } from "../checkout/repository.ts";
import type { Agent } from "../definitions/agent.ts";
import type { IfBusy } from "../definitions/define.ts";
import { GIT_PUSH } from "../definitions/names.ts";
import type { Dispatcher } from "../execution/dispatcher.ts";
import type { Services } from "../services.ts";
import { agentFor, grants, mayUse } from "./access.ts";
import { controlTopic, eventsTopic, noSuchSession } from "./journal.ts";
import { removeFiles } from "./removal.ts";
import * as requests from "./requests.ts";
import { borrow, findWorkspace } from "./workspaces.ts";

/** One caller's sessions. Those of anyone else do not exist for it. */
export interface Sessions {
  agents(): Promise<requests.AgentInfo[]>;
  /** Resolves once the message is stored. */
  create(session: requests.NewSession): Promise<requests.StartedTurn>;
  send(id: string, message: requests.NewMessage): Promise<requests.StartedTurn>;
  /** Cancels the running turn and any that wait. Says whether there was one. */
  interrupt(id: string): Promise<{ interrupted: boolean }>;
  list(filter?: z.input<typeof requests.sessionFilter>): Promise<requests.SessionInfo[]>;
  get(id: string): Promise<requests.SessionInfo>;
  /** Also deletes its workspace, if that was private. */
  delete(id: string): Promise<void>;
  /** All that has changed in its checkout, as a patch for `git apply`. It is bytes, since files need not be UTF-8. */
  diff(id: string, options?: z.input<typeof requests.diffOptions>): Promise<Buffer>;
  /** Up to 10,000 events with a number above `after`. */
  events(id: string, after?: number): Promise<SessionEvent[]>;
  /** Those events and every later one, until the loop is left, the signal aborts or the session is deleted. */
  follow(id: string, options?: { after?: number; signal?: AbortSignal }): AsyncIterable<SessionEvent>;
  approvals(): Promise<requests.ApprovalInfo[]>;
  decide(approvalId: string, decision: z.input<typeof requests.decision>): Promise<void>;
  /** Calls a tool without the model, in a session of its own, through the same policy and approvals. */
  callTool(agent: string, tool: string, args?: JsonObject): Promise<requests.ToolOutcome>;
}

const MAX_EVENTS = 10_000;
const TITLE_LENGTH = 80;
const FOLLOW_PAGE = 100;

export class CallerSessions implements Sessions {
  readonly #services: Services;
  readonly #dispatcher: Dispatcher;
  readonly #principal: Principal;
  readonly #owner: string;
  readonly #closing: AbortSignal;

  constructor(services: Services, dispatcher: Dispatcher, principal: Principal, closing: AbortSignal) {
    this.#services = services;
    this.#dispatcher = dispatcher;
    this.#principal = principal;
    this.#owner = principal.owner;
    this.#closing = closing;
  }

  async agents(): Promise<requests.AgentInfo[]> {
    const { registry, team, log } = this.#services;
    const describe = (name: string): Promise<requests.AgentInfo> =>
      registry.get(name).then(
        ({ description, tools, checkout }) => ({
          name,
          description,
          tools: [...tools.map((tool) => tool.name), ...(checkout ? [GIT_PUSH] : [])],
        }),
        (caught: unknown) => {
          const { message } = logIfBug(log, caught, `the agent ${name} could not be loaded`);
          return { name, description: "", tools: [], problem: message };
        },
      );
    const identity = await team.identify(this.#principal);
    return Promise.all((await registry.names()).filter((name) => mayUse(identity, name)).map(describe));
  }

  async create(session: requests.NewSession): Promise<requests.StartedTurn> {
    const { agent: name, ifBusy, ...given } = parseBody(requests.newSession, session);
    const { message, outputSchema, limits, unattended, ...options } = given;
    const task = { message, outputSchema, limits, unattended };
    const agent = await this.#admit(name);
    if (options.ref !== undefined && !agent.checkout)
      throw invalidField("ref", `the agent ${agent.name} has no checkout`);
    if (options.ref !== undefined && options.workspace !== undefined)
      throw invalidField("ref", "cannot go with a workspace, which is used as it is");
    const key = options.key === undefined ? undefined : JSON.stringify(options.key);
    // A second pass is for when another request has just made the session with this key, or it has just been deleted.
    for (;;) {
      const [known] = key ? await this.#services.store.find({ owner: this.#owner, agent: agent.name, key }) : [];
      if (known) await checkSamePlace(this.#services, known, agent, options);
      const started = await (known
        ? this.#submit(known.id, task, ifBusy).catch(unlessDeleted)
        : this.#open(agent, task, { ...options, key }));
      if (started) return started;
    }
  }

  async send(id: string, request: requests.NewMessage): Promise<requests.StartedTurn> {
    const { ifBusy, ...task } = parseBody(requests.newMessage, request);
    await this.#admit((await this.#own(id)).agent);
    return this.#submit(id, task, ifBusy);
  }

  async interrupt(id: string): Promise<{ interrupted: boolean }> {
    await this.#own(id);
    return { interrupted: await this.#services.journal.interrupt(id) };
  }

  async list(filter: z.input<typeof requests.sessionFilter> = {}): Promise<requests.SessionInfo[]> {
    const { agent, limit, offset } = parseBody(requests.sessionFilter, filter);
    const { store, team } = this.#services;
    const { namedKey } = await team.identify(this.#principal);
    const scope = { owner: this.#owner, ...(agent && { agent }) };
    return this.#describe(await store.find(scope, limit, offset, namedKey?.agents));
  }

  async get(id: string): Promise<requests.SessionInfo> {
    return (await this.#describe([await this.#own(id)]))[0] as requests.SessionInfo;
  }

  async delete(id: string): Promise<void> {
    const { journal, store, nodes } = this.#services;
    const session = await this.#own(id);
    await journal.interrupt(id);
    await store.delete(id);
    nodes.publish(controlTopic(id));
    nodes.publish(eventsTopic(id));
    await this.#dispatcher.released(id);
    await removeFiles(this.#services, session);
  }

  async diff(id: string, options: z.input<typeof requests.diffOptions> = {}): Promise<Buffer> {
    return diffOf(this.#services, await this.#own(id), parseBody(requests.diffOptions, options), this.#closing);
  }

  async events(id: string, after?: number): Promise<SessionEvent[]> {
    const filter = parseBody(requests.eventFilter, { after });
    await this.#own(id);
    return await this.#services.store.events(id, filter.after, MAX_EVENTS);
  }

  async *follow(id: string, options: { after?: number; signal?: AbortSignal } = {}): AsyncGenerator<SessionEvent> {
    const { store, nodes } = this.#services;
    let { after } = parseBody(requests.eventFilter, options);
    await this.#own(id);
    for await (const _ of changes(
      nodes,
      eventsTopic(id),
      AbortSignal.any([this.#closing, options.signal ?? []].flat()),
    )) {
      for (let isFull = true; isFull; ) {
        const page = await store.events(id, after, FOLLOW_PAGE);
        if (page.length === 0 && (await store.find({ id })).length === 0) return;
        yield* page;
        after = page.at(-1)?.seq ?? after;
        isFull = page.length === FOLLOW_PAGE;
      }
    }
  }

  async approvals(): Promise<requests.ApprovalInfo[]> {
    const { store, team } = this.#services;
    const isAdmin = (await team.person(this.#owner)).role === "admin";
    const members = await team.members();
    return (await store.pendingApprovals(isAdmin ? {} : { owner: this.#owner })).flatMap((approval) => {
      const needsAdmin = approval.isUnconfined && members.has(approval.owner);
      if (approval.owner !== this.#owner && !needsAdmin) return [];
      return requests.approvalInfo.parse({ ...approval, canAllow: isAdmin || !needsAdmin });
    });
  }

  async decide(approvalId: string, request: z.input<typeof requests.decision>): Promise<void> {
    const { store, journal } = this.#services;
    const decision = parseBody(requests.decision, request);
    const approval = isId(approvalId) ? await store.approval(approvalId) : undefined;
    const open = (await this.approvals()).find(({ id }) => id === approvalId);
    const [own] = approval ? await store.find({ id: approval.sessionId, owner: this.#owner }) : [];
    if (!approval || !(own || open)) throw new CaretgateError("not_found", `You have no approval "${approvalId}".`);
    if (open && !open.canAllow && decision.decision === "allow") {
      throw new CaretgateError("forbidden", "Only an admin can allow a built-in tool that acts outside a sandbox.");
    }
    if (!open || !(await journal.decide(approval, { ...decision, decidedBy: this.#owner }))) {
      throw new CaretgateError(
        "conflict",
        "That approval is closed: it was decided or expired, or its turn has ended.",
      );
    }
  }

  async callTool(name: string, tool: string, input?: JsonObject): Promise<requests.ToolOutcome> {
    const args = parseBody(requests.toolArguments, input) as JsonObject;
    const agent = await this.#admit(name);
    if (agent.checkout && tool === GIT_PUSH)
      throw new CaretgateError("conflict", `Only the model can call ${GIT_PUSH}: a new session has nothing to push.`);
    if (!agent.tools.some((known) => known.name === tool)) {
      throw new CaretgateError("not_found", `The agent ${agent.name} has no tool "${tool}".`);
    }
    const task = { message: `Call the tool ${tool}.`, call: { tool, args } };
    const { id: sessionId } = (await this.#open(agent, task, {})) as requests.StartedTurn;
    for await (const event of this.follow(sessionId)) {
      if (event.type === "approval.requested") return { status: "waiting", sessionId, approvalId: event.approvalId };
      if (event.type === "tool.finished")
        return { status: "finished", sessionId, output: event.output, isError: event.isError };
      if (event.type === "turn.settled")
        throw new CaretgateError(event.error?.code ?? "conflict", event.error?.message ?? "The call was interrupted.");
    }
    throw new CaretgateError("unavailable", `The call was cut off. Session ${sessionId} has its outcome.`);
  }

  /** Comes before any new turn. */
  async #admit(agentName: string): Promise<Agent> {
    const { team } = this.#services;
    const agent = await agentFor(this.#services, this.#principal, agentName);
    await team.admit(await team.identify(this.#principal));
    return agent;
  }

  async #submit(id: string, task: Task, ifBusy: IfBusy): Promise<requests.StartedTurn> {
    const turnId = await this.#services.journal.submit(id, { ...task, keyName: this.#principal.keyName }, ifBusy);
    this.#dispatcher.wake(id);
    return { id, turnId };
  }

  /** Gives nothing if the key is taken. */
  async #open(
    agent: Agent,
    task: Task,
    { key, workspace, ref, history = [] }: Pick<requests.NewSession, "key" | "workspace" | "ref" | "history">,
  ): Promise<requests.StartedTurn | undefined> {
    const { journal, workspacesDir } = this.#services;
    const id = newId("ses_");
    const { path, isPrivate } = await findWorkspace(agent, id, workspace, workspacesDir);
    const checkout = isPrivate ? agent.checkout : undefined;
    const session = {
      id,
      owner: this.#owner,
      agent: agent.name,
      key: key ?? null,
      title: JSON.stringify(task.message.trim().slice(0, TITLE_LENGTH).toWellFormed()),
      workspace: path,
      is_private: isPrivate ? 1 : 0,
      checkout: checkout ? JSON.stringify({ url: checkout.remote.url, ref: ref ?? checkout.ref }) : null,
    } as const;
    const turnId = await journal.create(
      session,
      history.map(({ role, content }) => ({ role, text: content })),
      { ...task, keyName: this.#principal.keyName },
    );
    if (turnId) this.#dispatcher.wake(id);
    else if (isPrivate) await rm(path, { recursive: true, force: true });
    return turnId ? { id, turnId } : undefined;
  }

  async #own(id: string): Promise<SessionSummary> {
    const [session] = isId(id) ? await this.#services.store.find({ id, owner: this.#owner }) : [];
    const { namedKey } = this.#principal.keyName ? await this.#services.team.identify(this.#principal) : {};
    if (!session || (namedKey && !grants(namedKey, session.agent))) throw noSuchSession(id);
    return session;
  }

  async #describe(sessions: readonly SessionSummary[]): Promise<requests.SessionInfo[]> {
    const totalsOf = await this.#services.runs.sinks.ledger.usage.ofSessions(sessions.map(({ id }) => id));
    return sessions.map((session) => ({ ...describe(session), ...totalsOf(session.id) }));
  }
}

/** A session stays where it began, so a request that names another place must not be run in that one. */
async function checkSamePlace(
  { workspacesDir }: Services,
  known: SessionSummary,
  agent: Agent,
  { workspace, ref }: Pick<requests.NewSession, "workspace" | "ref">,
): Promise<void> {
  const conflict = (field: string, fact: string): CaretgateError =>
    new CaretgateError(
      "conflict",
      `${field}: the session with this key ${fact}. Use another key, or delete ${known.id}.`,
      { field },
    );
  if (
    workspace !== undefined &&
    workspace !== known.workspace &&
    (await borrow(agent, workspace, workspacesDir)) !== known.workspace
  )
    throw conflict("workspace", `works in ${known.workspace}`);
  const origin = originOf(known);
  if (ref !== undefined && ref !== origin?.ref)
    throw conflict("ref", origin ? `started at ${origin.ref ?? "the default branch"}` : "has no checkout");
}

function unlessDeleted(caught: unknown): undefined {
  if (!hasCode(caught, "not_found")) throw caught;
}

function describe({
  id,
  agent,
  key,
  workspace,
  turns,
  queued,
  approvals,
  ...row
}: SessionSummary): Omit<requests.SessionInfo, keyof CostTotals> {
  const busy = approvals > 0 ? "waiting" : queued > 0 ? "queued" : "running";
  const origin = originOf(row);
  return {
    id,
    agent,
    key: key === null ? undefined : JSON.parse(key),
    title: JSON.parse(row.title),
    workspace,
    checkout: origin && { ...origin, branch: branchOf(id) },
    status: turns > 0 ? busy : "idle",
    lastSeq: row.last_seq,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
  };
}
