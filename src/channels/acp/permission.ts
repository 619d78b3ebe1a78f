import type {
  AgentContext,
  PermissionOption,
  RequestPermissionRequest,
  SessionUpdate,
  ToolCallContent,
} from "@agentclientprotocol/sdk";
import { readTarget, shownWrite } from "../../agents/execution/target-file.ts";
import { summary } from "../../agents/sessions/activity.ts";
import type { SessionInfo } from "../../agents/sessions/requests.ts";
import { newId } from "../../core/ids.ts";
import type { Decision, SessionEvent } from "../../core/session.ts";
import { toolCallOf } from "./updates.ts";

type Requested = Extract<SessionEvent, { readonly type: "approval.requested" }>;

const CHOICES: readonly (PermissionOption & { readonly decision: Decision })[] = [
  { optionId: "allow", name: "Allow", kind: "allow_once", decision: { decision: "allow" } },
  {
    optionId: "allow_session",
    name: "Allow this same call for the session",
    kind: "allow_always",
    decision: { decision: "allow", scope: "session" },
  },
  { optionId: "deny", name: "Deny", kind: "reject_once", decision: { decision: "deny" } },
];

/** Asks the editor's user about a call. Anything but a choice to allow it denies it. */
export async function askPermission(
  client: AgentContext,
  sessionId: string,
  event: Requested,
  signal: AbortSignal,
): Promise<Decision> {
  const toolCall = { ...toolCallOf(event), status: "pending" as const, content: await detailsOf(event) };
  const options = CHOICES.map(({ decision: _decision, ...option }) => option);
  const chosen = await choose(client, { sessionId, toolCall, options }, signal);
  return (
    CHOICES.find(({ optionId }) => optionId === chosen)?.decision ?? {
      decision: "deny",
      reason: "The editor gave no answer.",
    }
  );
}

/** Asks whether to end the turn of another thread, which is in this one's way. */
export async function askToStop(
  client: AgentContext,
  sessionId: string,
  other: SessionInfo,
  signal: AbortSignal,
): Promise<boolean> {
  const toolCallId = newId("call_");
  const title = `The thread "${summary(other.title)}" waits for an approval or an answer, and keeps this folder until then`;
  const options: PermissionOption[] = [
    { optionId: "stop", name: "Stop that thread", kind: "allow_once" },
    { optionId: "wait", name: "Wait for it", kind: "reject_once" },
  ];
  const show = (update: SessionUpdate): Promise<void> => client.notify("session/update", { sessionId, update });
  await show({ sessionUpdate: "tool_call", toolCallId, title, kind: "other", status: "pending" });
  const chosen = await choose(client, { sessionId, toolCall: { toolCallId, title }, options }, signal);
  if (!signal.aborted) await show({ sessionUpdate: "tool_call_update", toolCallId, status: "completed" });
  return chosen === "stop" && !signal.aborted;
}

/** Gives the id of the option that the editor's user has chosen, if they have. */
async function choose(
  client: AgentContext,
  request: RequestPermissionRequest,
  signal: AbortSignal,
): Promise<string | undefined> {
  const answer = await client
    .request("session/request_permission", request, { cancellationSignal: signal })
    .catch(() => undefined);
  return answer?.outcome?.outcome === "selected" ? answer.outcome.optionId : undefined;
}

async function detailsOf({ tool, args: { path, content }, reason, links = [] }: Requested): Promise<ToolCallContent[]> {
  const notes = [
    ...links.map((link) => `${link.path} leads, by a link, to ${link.target}.`),
    ...(reason ? [reason] : []),
  ];
  const details = notes.map((text): ToolCallContent => ({ type: "content", content: { type: "text", text } }));
  if (tool !== "write" || typeof path !== "string" || typeof content !== "string") return details;
  const file = await readTarget(path);
  if (file.type === "absent") return [...details, { type: "diff", path, oldText: null, newText: content }];
  if (file.type !== "text") return details;
  const { before, after } = shownWrite(file, content);
  return [...details, { type: "diff", path, oldText: before, newText: after }];
}
