// Requests that a chat application makes about a conversation, of whichever model the user has chosen for it.
import type { Prompt } from "../../core/dialect.ts";
import { normalise } from "../../core/normalise.ts";
import { textOf } from "../../core/transcript.ts";

/** An application says what it wants at the start, and quotes the user after that. */
const OPENING_LENGTH = 400;
const ASKS_FOR_TITLE =
  /\btitles?\b[^.\n]{0,100}\b(conversations?|chat history|(chat|coding) session|(this|the following) (chat|thread))(?=[.:,\n]|$| (below|above|based|using|in|with|that)\b)|\byou are a title generator\b/i;

/**
 * Whether a request is for a title, a summary or a count. It quotes the user, so an agent that took it for a message
 * might do the user's task a second time. No API marks titles, so they are known by their wording.
 */
export function isSideRequest(prompt: Prompt): boolean {
  if (prompt.summarise || prompt.maxTokens === 0) return true;
  if (prompt.tools.length > 0) return false;
  const { system, messages } = normalise(prompt);
  const texts = messages.flatMap((message) => (message.role === "assistant" ? [] : textOf(message.content)));
  const last = texts.at(-1) ?? "";
  // Open WebUI's titles, tags, follow-ups and search queries.
  if (last.startsWith("### Task:") && last.includes("<chat_history>")) return true;
  if (texts.length < messages.length) return false;
  const wantsOnlyTitle = Object.keys(prompt.answerSchema?.properties ?? {}).join() === "title";
  return wantsOnlyTitle || [system, texts[0] ?? ""].some((text) => ASKS_FOR_TITLE.test(text.slice(0, OPENING_LENGTH)));
}
