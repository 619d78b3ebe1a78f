// How a message becomes a turn, in a new session or in one that there is.
import { rm } from "node:fs/promises";
import type { z } from "zod";
import { CaretgateError, invalidField } from "../../core/error.ts";
import { hasCode } from "../../core/failure.ts";
import { newId } from "../../core/ids.ts";
import type { Task } from "../../core/session.ts";
import { storedKey } from "../../store/session-search.ts";
import type { SessionSummary } from "../../store/sessions.ts";
import { originOf } from "../checkout/checkout.ts";
import type { Agent } from "../definitions/agent.ts";
import type { IfBusy } from "../definitions/define.ts";
import type { Services } from "../services.ts";
import { agentFor } from "./access.ts";
import { type Caller, ownSession } from "./caller.ts";
import { claimOf, once } from "./idempotency.ts";
import { infoOf } from "./images.ts";
import type * as requests from "./requests.ts";
import type { Submission } from "./transitions.ts";
import { borrow, findWorkspace } from "./workspaces.ts";

type NewMessage = z.output<typeof requests.newMessage>;
type NewSession = z.output<typeof requests.newSession>;
/** What a request says of its session, and not of its turn. */
type SessionOptions = Pick<NewSession, "key" | "channel" | "title" | "workspace" | "ref" | "history">;

const TITLE_LENGTH = 80;

/** Starts a session, or continues the one that has the request's key. */
export async function create(caller: Caller, request: NewSession): Promise<requests.StartedTurn> {
  const { services, owner } = caller;
  const { agent: name, key, channel, title, workspace, ref, history, revision, ...message } = request;
  const options = { key, channel, title, workspace, ref, history };
  const agent = await agentFor(services, caller, name);
  if (ref !== undefined && !agent.checkout) throw invalidField("ref", `the agent ${agent.name} has no checkout`);
  if (ref !== undefined && workspace !== undefined)
    throw invalidField("ref", "cannot go with a workspace, which is used as it is");
  // Several channels may be told of one event, under one id.
  const scope = channel === undefined ? [owner] : [owner, agent.name, channel];
  const asked = submissionOf(message, scope, { agent: agent.name, ...options });
  // The revision is no part of the claim, since a pull request can move between two deliveries of one event.
  const submission = { ...asked, task: { ...asked.task, revision } };
  const address = key && { owner, agent: agent.name, key: storedKey(key, channel) };

  return once(caller, submission.claim, async () => {
    await admit(caller, submission.task);
    // A second pass is for when another request has just made the session with this key, or it has just been deleted.
    for (;;) {
      const [known] = address ? await services.store.find(address) : [];
      if (known) await checkSamePlace(services, known, agent, options);
      const started = await (known
        ? submit(caller, known.id, submission, message.ifBusy).catch(unlessDeleted)
        : open(caller, agent, submission, options));
      if (started) return started;
    }
  });
}

export async function send(caller: Caller, id: string, message: NewMessage): Promise<requests.StartedTurn> {
  await agentFor(caller.services, caller, (await ownSession(caller, id)).agent);
  const submission = submissionOf(message, [caller.owner], { id });
  return once(caller, submission.claim, async () => {
    await admit(caller, submission.task);
    return submit(caller, id, submission, message.ifBusy);
  });
}

/** Comes before any new turn. It counts against the caller's rate limit, and checks a model against their allowances. */
export async function admit(caller: Caller, { model }: Task): Promise<void> {
  const { team } = caller.services;
  await team.admit(await team.identify(caller));
  if (model !== undefined) await (await team.accountOf(caller)).catalog.choose(model);
}

export async function submit(
  caller: Caller,
  id: string,
  submission: Submission,
  ifBusy: IfBusy,
): Promise<requests.StartedTurn> {
  const turnId = await caller.services.journal.submit(id, signed(caller, submission), ifBusy);
  caller.dispatcher.wake(id);
  return { id, turnId };
}

/** Gives nothing if the key is taken. */
export async function open(
  caller: Caller,
  agent: Agent,
  submission: Submission,
  { key, channel, title, workspace, ref, history = [] }: SessionOptions = {},
): Promise<requests.StartedTurn | undefined> {
  const { journal, workspacesDir } = caller.services;
  const id = newId("ses_");
  const { path, isPrivate } = await findWorkspace(agent, id, workspace, workspacesDir);
  const checkout = isPrivate ? agent.checkout : undefined;
  const session = {
    id,
    owner: caller.owner,
    agent: agent.name,
    key: key === undefined ? null : storedKey(key, channel),
    channel: channel === undefined ? null : JSON.stringify(channel),
    title: JSON.stringify((title?.trim() || submission.task.message.trim()).slice(0, TITLE_LENGTH).toWellFormed()),
    workspace: path,
    is_private: isPrivate ? 1 : 0,
    checkout: checkout ? JSON.stringify({ url: checkout.remote.url, ref: ref ?? checkout.ref }) : null,
  } as const;
  const past = history.map(({ role, content }) => ({ role, text: content }));
  let turnId: string | undefined;
  try {
    turnId = await journal.create(session, past, signed(caller, submission));
  } finally {
    if (turnId) caller.dispatcher.wake(id);
    else if (isPrivate) await rm(path, { recursive: true, force: true });
  }
  return turnId ? { id, turnId } : undefined;
}

/** `target` is the rest of the request, which a repeat must match too. It need not `wait` as the first one did. */
function submissionOf(message: NewMessage, scope: readonly string[], target: object): Submission {
  const { idempotencyKey, wait: _wait, ifBusy, newTurn, images, ...rest } = message;
  const task = { ...rest, images: images?.length ? images.map(infoOf) : undefined };
  return { task, images, newTurn, claim: claimOf(idempotencyKey, scope, { task, ifBusy, newTurn, target }) };
}

function signed({ keyName }: Caller, submission: Submission): Submission {
  return { ...submission, task: { ...submission.task, keyName } };
}

/** A session stays where it began, so a request that names another place must not be run in that one. */
async function checkSamePlace(
  { workspacesDir }: Services,
  known: SessionSummary,
  agent: Agent,
  { workspace, ref }: SessionOptions,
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
