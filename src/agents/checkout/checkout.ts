// A session's checkout, as the rest of the host uses it.
import { CaretgateError } from "../../core/error.ts";
import type { Shell } from "../../sandbox/shell.ts";
import type { SessionRow } from "../../store/session-change.ts";
import type { Agent } from "../definitions/agent.ts";
import { GIT_PUSH } from "../definitions/names.ts";
import type { TurnContext } from "../execution/context.ts";
import type { Services } from "../services.ts";
import { shellOf } from "../sessions/shell.ts";
import { clone } from "./clone.ts";
import { committedDiff, workspaceDiff } from "./diff.ts";
import { explained } from "./git.ts";
import { judgingPushes, pushTool } from "./push.ts";
import { branchOf, SessionRepository } from "./repository.ts";
import { revisionNote } from "./revision.ts";

/** What a session was asked to check out. It is stored with the session, and never changes. */
export interface Origin {
  readonly url: string;
  readonly ref?: string | undefined;
}

const DIFF_TIMEOUT_MS = 60_000;
const SETUP_OUTPUT_BYTES = 4000;

export function originOf({ checkout }: Pick<SessionRow, "checkout">): Origin | undefined {
  return checkout === null ? undefined : JSON.parse(checkout);
}

/** Makes the checkout if the session has none yet, or has been told of a new head. Gives the agent, told of it and with the tool that pushes it. */
export async function openCheckout(context: TurnContext, agent: Agent, signal: AbortSignal): Promise<Agent> {
  const { services, turn } = context;
  const { id, workspace } = turn.session;
  const origin = originOf(turn.session);
  if (!origin) return agent;
  const { checkout, policy } = agent;
  if (checkout?.remote.url !== origin.url) {
    const problem = `This session works on ${origin.url}, which ${agent.name} no longer checks out`;
    throw new CaretgateError("conflict", `${problem}. Start a new session.`);
  }
  const { remote, setup } = checkout;

  const last = await services.store.log.latest(id, "checkout.started");
  const { revision } = turn.task;
  const earlier = last?.type === "checkout.started" ? last : { ...origin, base: undefined };
  const { ref, base } =
    revision && revision.head !== earlier.ref ? { ref: revision.head, base: revision.base } : earlier;
  let start = await startOf(services, id);
  if (!start || ref !== earlier.ref) {
    const { toolTimeoutMs } = agent.limits;
    const earlierWork = start ? await diffOf(services, turn.session, { committed: false }, signal) : undefined;
    await services.journal.record(turn, [{ type: "checkout.started", url: origin.url, ref, base }]);
    const request = { remote, ref, base, earlierWork, filesDir: agent.filesDir };
    start = await within(toolTimeoutMs, `Cloning ${origin.url}`, signal, (signal) =>
      clone(new SessionRepository(workspace, signal), request, services.locks),
    );
    const shell = shellOf(services, agent, turn.session);
    const setupOutput =
      setup &&
      (await within(toolTimeoutMs, "The checkout's setup", signal, (signal) => runSetup(shell, setup, signal)));
    await services.journal.record(turn, [{ type: "checkout.ready", branch: branchOf(id), commit: start, setupOutput }]);
  }

  const note = `# The checkout

The workspace is a clone of ${origin.url}. Your branch is ${branchOf(id)}, which began at ${start}. Commit on that branch, and push it with the tool ${GIT_PUSH}: the shell has no credentials for the remote.${base ? `\n\n${revisionNote(base)}` : ""}`;
  return {
    ...agent,
    instructions: `${agent.instructions}\n\n${note}`,
    tools: [...agent.tools, pushTool({ workspace, remote, start }, signal)],
    policy: judgingPushes(policy, { workspace, remote, start }, signal),
  };
}

export async function diffOf(
  services: Services,
  session: SessionRow,
  { committed }: { readonly committed: boolean },
  signal: AbortSignal,
): Promise<Buffer> {
  if (!originOf(session)) throw new CaretgateError("conflict", "Only a session with a checkout has a diff.");
  const start = await startOf(services, session.id);
  if (!start) throw new CaretgateError("conflict", "The session's checkout is not ready. Its events say why.");
  const diff = committed ? committedDiff : workspaceDiff;
  return within(DIFF_TIMEOUT_MS, "The diff", signal, (signal) =>
    explained("make the diff", diff(new SessionRepository(session.workspace, signal), start)),
  );
}

/** Gives the end of what it printed. */
async function runSetup(shell: Shell, command: string, signal: AbortSignal): Promise<string> {
  const { exitCode, stdout, stderr } = await shell.run(command, { signal, maxBytes: SETUP_OUTPUT_BYTES });
  const output = `${stdout.trimEnd()}\n${stderr}`.trim();
  if (exitCode === 0) return output;
  throw new CaretgateError("conflict", `The checkout's setup failed with exit status ${exitCode}.\n${output}`.trim());
}

/** The commit at which the session's branch began, once its latest checkout is ready. */
async function startOf({ store }: Services, sessionId: string): Promise<string | undefined> {
  const started = await store.log.latest(sessionId, "checkout.started");
  const event = await store.log.latest(sessionId, "checkout.ready");
  return event?.type === "checkout.ready" && event.seq > (started?.seq ?? 0) ? event.commit : undefined;
}

/** Unlike `withTimeout`, this ends the work, and waits until it has ended. */
async function within<T>(
  ms: number,
  subject: string,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const late = new AbortController();
  const timer = setTimeout(
    () => late.abort(new CaretgateError("timeout", `${subject} took more than ${ms / 1000} s.`)),
    ms,
  );
  const signal = AbortSignal.any([outer, late.signal]);
  try {
    return await work(signal);
  } catch (caught) {
    throw signal.aborted ? signal.reason : caught;
  } finally {
    clearTimeout(timer);
  }
}
