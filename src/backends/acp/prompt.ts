import type { RunRequest } from "../../core/backend.ts";
import { type Message, textPart } from "../../core/transcript.ts";
import { historyAsPrompt, type Prompt } from "../cursor/history.ts";
import { oversized } from "../cursor/limits.ts";
import { refusalText, toolNamer } from "../cursor/tools.ts";

/** Cursor runs a prompt that starts with a slash as a command, and `/shell` is one. */
const LOOKS_LIKE_COMMAND = /^[\s\p{C}]*\//u;

/**
 * ACP has no system prompt. A rule file would have to be in place before the session opens, and nothing would show
 * that the agent had read it, so the system prompt leads a conversation's first message.
 */
export function promptFor({ system, messages, tools, resume, webSearch }: RunRequest): Prompt {
  const nameOf = toolNamer(tools);
  const instructions = [
    system,
    refusalText(
      tools.map(({ name }) => nameOf(name)),
      webSearch,
    ),
  ];
  const lead: Message[] = system === "" || resume ? [] : [{ role: "system", content: instructions.map(textPart) }];
  const { text, images } = historyAsPrompt([...lead, ...messages], nameOf);
  const tooLarge = oversized(text);
  if (tooLarge) throw tooLarge;
  return { text: LOOKS_LIKE_COMMAND.test(text) ? `The user writes:\n\n${text}` : text, images };
}
