import { ASK_FOR_SUMMARY, clipMessage, compact } from "../core/compaction.ts";
import type { Prompt, Reply } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";
import { type Message, textPart } from "../core/transcript.ts";
import { estimateMessages } from "../core/usage.ts";
import type { Request } from "./request.ts";

type Ask = (prompt: Prompt) => Promise<Reply>;

const NOT_RUN = [textPart("This call was not run. Make no more calls: reply with the summary.")];
/** Estimates can be well short of upstream's count, so a history that still overflows is halved again. */
const MAX_SHORTENINGS = 3;

/** The prompt that asks for a summary. It keeps what a parked run or a checkpoint depends on, and no limit on the reply. */
export function summaryPrompt(prompt: Prompt): Prompt {
  return {
    ...prompt,
    messages: [...prompt.messages, ASK_FOR_SUMMARY],
    toolChoice: prompt.toolChoice === "none" ? "none" : "auto",
    webSearch: prompt.webSearch && "allowed",
    parallelCalls: true,
    answerSchema: undefined,
    stop: [],
    maxTokens: undefined,
  };
}

/** Answers a `summaryPrompt`: as the conversation's next turn if it fits, and otherwise from a shortened history. */
export async function summarise(
  { prompt, messages, attachments }: Request,
  windowTokens: number,
  ask: Ask,
): Promise<Reply> {
  const alone = (messages: readonly Message[]): Promise<Reply> =>
    answerInText({ ...prompt, system: "", messages, toolChoice: "none" }, ask);
  for (let shortenings = 0; ; shortenings++) {
    try {
      if (shortenings === 0) return await answerInText(prompt, ask);
      const history = await attachments.forReading(messages.slice(0, -1));
      const budget = Math.min(windowTokens, estimateMessages(history)) / 2 ** shortenings;
      const shorter = await compact(history, budget, async (part) => (await alone(part)).text);
      return await alone([...withoutExcess(shorter?.messages ?? history, budget), ASK_FOR_SUMMARY]);
    } catch (caught) {
      if (CaretgateError.from(caught).code !== "overflow" || shortenings === MAX_SHORTENINGS) throw caught;
    }
  }
}

/** `compact` leaves the latest message whole, however long it is. */
function withoutExcess(messages: readonly Message[], budget: number): readonly Message[] {
  return messages.map((message) =>
    message.role !== "tool" && estimateMessages([message]) > budget ? clipMessage(message, budget / 2) : message,
  );
}

/** A model that makes calls instead is told so on the same run, and the next time loses its tools. */
async function answerInText(prompt: Prompt, ask: Ask): Promise<Reply> {
  let { messages } = prompt;
  for (const toolChoice of [prompt.toolChoice, prompt.toolChoice, "none"] as const) {
    const reply = await ask({ ...prompt, messages, toolChoice });
    const { text, calls } = reply;
    if (calls.length === 0 && text.trim()) return reply;
    if (calls.length === 0) break;
    const results = calls.map(({ id }): Message => ({ role: "tool", callId: id, content: NOT_RUN, isError: true }));
    messages = [...messages, { role: "assistant", text, calls }, ...results];
  }
  throw new CaretgateError("invalid_output", "The model wrote no summary of the conversation.");
}
