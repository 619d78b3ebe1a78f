import type { AgentContext, PermissionOption, ToolCallContent } from "@agentclientprotocol/sdk";
import { readTarget, shownWrite } from "../../agents/execution/target-file.ts";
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
  const answer = await client
    .request("session/request_permission", { sessionId, toolCall, options }, { cancellationSignal: signal })
    .catch(() => undefined);
  const chosen = answer?.outcome?.outcome === "selected" ? answer.outcome.optionId : undefined;
  return (
    CHOICES.find(({ optionId }) => optionId === chosen)?.decision ?? {
      decision: "deny",
      reason: "The editor gave no answer.",
    }
  );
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
