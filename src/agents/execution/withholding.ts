import { type Message, type Transcript, textPart } from "../../core/transcript.ts";
import type { Admission } from "../../runs/admission.ts";

const WITHHELD = "[This was withheld by policy.]";

/**
 * The messages to send, once the policy has passed them. A denied new message fails the turn. The past cannot be taken
 * back, so whatever the policy denies there is withheld from the model instead. `hasHadTurn` says whether earlier
 * messages of the user's belong to that past, or have only just been imported.
 */
export async function passedByPolicy(
  admission: Admission,
  { system, messages }: Transcript,
  hasHadTurn: boolean,
): Promise<readonly Message[]> {
  const check = (judged: readonly Message[]): Promise<void> =>
    admission.checkPrompt("The message", { system, messages: judged });
  const passes = (judged: readonly Message[]): Promise<boolean> =>
    check(judged).then(
      () => true,
      () => false,
    );
  const past = messages.slice(0, messages.findLastIndex(({ role }) => role === "assistant" || role === "tool") + 1);
  if (past.length === 0) return check(messages).then(() => messages);
  if (await passes(messages)) return messages;

  const added = messages.slice(past.length);
  if (added.length > 0) await check(added);
  const kept: Message[] = [];
  for (const message of past) {
    const stays = (message.role === "user" && !hasHadTurn) || (await passes([message]));
    kept.push(stays ? message : withheld(message));
  }
  await check([...kept, ...added]);
  return [...kept, ...added];
}

function withheld(message: Message): Message {
  if (message.role !== "assistant") return { ...message, content: [textPart(WITHHELD)] };
  return { role: "assistant", text: WITHHELD, calls: message.calls.map((call) => ({ ...call, input: {} })) };
}
