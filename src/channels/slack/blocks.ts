// Slack's messages, as blocks. No text in them can notify anyone.
import type { KnownBlock } from "@slack/types";
import type { SessionEvent } from "../../core/session.ts";

export interface Content {
  /** What a notification shows. */
  readonly text: string;
  readonly blocks: readonly KnownBlock[];
}

type EventOf<Type> = Extract<SessionEvent, { type: Type }>;

const SUMMARY_LENGTH = 300;
const MAX_DETAILS = 3000;
const MENTION = /<(?=@[A-Z0-9]|!(here|channel|everyone|group|subteam))/gi;
const ELSEWHERE = "Decide it in Caretgate's console.";

export function markdown(text: string): Content {
  return { text: summaryOf(text), blocks: [{ type: "markdown", text: text.replace(MENTION, "<\u200b") }] };
}

/** What is asked, and the same with a way to answer. Nobody is offered Allow for a call that they cannot read whole. */
export function approvalMessage(
  { approvalId, tool, args, reason, links }: EventOf<"approval.requested">,
  hasApprovers: boolean,
): { readonly asked: Content; readonly open: Content } {
  const title = `May I use ${tool}?`;
  const linked = links?.map(({ path, target }) => `${path} is a link to ${target}.`) ?? [];
  // Characters that hide or reorder text are spelt out.
  const details = [reason, JSON.stringify(args, null, 2), ...linked]
    .filter(Boolean)
    .join("\n")
    .replace(/\p{Cf}/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
  const code = { type: "text", text: details.slice(0, MAX_DETAILS).toWellFormed() } as const;
  const asked: Content = {
    text: summaryOf(title),
    blocks: [
      { type: "section", text: { type: "plain_text", text: title } },
      { type: "rich_text", elements: [{ type: "rich_text_preformatted", elements: [code] }] },
    ],
  };
  if (!hasApprovers) return { asked, open: withNote(asked, ELSEWHERE) };
  if (details.length > MAX_DETAILS)
    return { asked, open: withNote(asked, `The call is too long to show. ${ELSEWHERE}`) };
  const button = (action_id: string, text: string, style: "primary" | "danger") =>
    ({ type: "button", action_id, value: approvalId, style, text: { type: "plain_text", text } }) as const;
  const elements = [button("allow", "Allow", "primary"), button("deny", "Deny", "danger")];
  return { asked, open: { ...asked, blocks: [...asked.blocks, { type: "actions", elements }] } };
}

export function decidedMessage(asked: Content, { decision, reason }: EventOf<"approval.resolved">): Content {
  return withNote(asked, `${decision === "allow" ? "Allowed" : "Denied"}. ${reason ?? ""}`);
}

function withNote({ text, blocks }: Content, note: string): Content {
  const element = { type: "plain_text", text: note.slice(0, SUMMARY_LENGTH).trim().toWellFormed() } as const;
  return { text, blocks: [...blocks, { type: "context", elements: [element] }] };
}

function summaryOf(text: string): string {
  const start = text.slice(0, SUMMARY_LENGTH).toWellFormed();
  return start.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
