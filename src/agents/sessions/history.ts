// What can be read off a session's events.

import { repairRequest } from "../../core/answer-format.ts";
import { normalise } from "../../core/normalise.ts";
import type { NewEvent } from "../../core/session.ts";
import { type Message, type ToolCall, textPart } from "../../core/transcript.ts";
import { isDenial } from "../../policy/enforce.ts";
import { imageReference } from "./images.ts";

const NOTES = { cancelled: "That turn was interrupted.", failed: "That turn ended in a failure." } as const;

/** More text than any model's window holds, so that a history with this much is sure to be compacted. */
const WHOLE_RESULTS_LENGTH = 16_000_000;
const OLD_RESULT_LENGTH = 240;

/**
 * The events that `messagesOf` needs, in order, from a log that is read backwards. Results that are too old to fit any
 * window are shortened as they are read, as compaction would shorten them, so that they are never all in memory.
 */
export async function eventsOfHistory(latestFirst: AsyncIterable<NewEvent>): Promise<NewEvent[]> {
  const events: NewEvent[] = [];
  let length = 0;
  for await (const event of latestFirst) {
    if (event.subagent || event.type === "reasoning") continue;
    if (event.type === "tool.finished" && length > WHOLE_RESULTS_LENGTH && event.output.length > OLD_RESULT_LENGTH) {
      // A slice would keep the whole of its string alive.
      const start = Buffer.from(event.output.slice(0, OLD_RESULT_LENGTH)).toString();
      events.push({ ...event, output: `${start}\n[The rest was left out here to save room.]` });
    } else {
      if (event.type === "tool.finished") length += event.output.length;
      events.push(event);
    }
  }
  return events.reverse();
}

/** The conversation as the agent itself took part in it, without what its subagents did. */
export function messagesOf(events: readonly NewEvent[]): readonly Message[] {
  let messages: Message[] = [];
  let reply: { role: "assistant"; text: string; calls: ToolCall[] } | undefined;
  const currentReply = (): NonNullable<typeof reply> => {
    if (!reply || reply !== messages.at(-1)) {
      reply = { role: "assistant", text: "", calls: [] };
      messages.push(reply);
    }
    return reply;
  };

  for (const event of events) {
    if (event.subagent) continue;
    switch (event.type) {
      case "history.imported":
        for (const { role, text } of event.messages) {
          messages.push(role === "user" ? { role, content: [textPart(text)] } : { role, text, calls: [] });
        }
        break;
      case "history.compacted":
        messages = [...event.messages];
        break;
      case "turn.started":
        messages.push({
          role: "user",
          content: [textPart(event.message), ...(event.images ?? []).map(imageReference)],
        });
        break;
      case "answer.rejected":
        messages.push({ role: "user", content: [textPart(repairRequest(event.problem))] });
        break;
      case "text":
        currentReply().text += event.text;
        break;
      case "tool.started":
        currentReply().calls.push({ id: event.callId, name: event.tool, input: event.args });
        break;
      case "tool.finished":
        messages.push({
          role: "tool",
          callId: event.callId,
          content: [textPart(event.output)],
          isError: event.isError,
        });
        break;
      case "turn.settled": {
        // What was refused for its content would get every later turn refused. It can be any message since the last reply.
        const wasRefused = event.error && (isDenial(event.error) || event.error.code === "overflow");
        if (wasRefused && messages.at(-1)?.role === "user")
          messages.length = messages.findLastIndex(({ role }) => role === "assistant" || role === "tool") + 1;
        else if (event.outcome !== "completed")
          messages.push({ role: "system", content: [textPart(NOTES[event.outcome])] });
        break;
      }
    }
  }
  return normalise({ system: "", messages }).messages;
}

/** All that the agent itself said, with a blank line wherever a tool call or a rejection came between. */
export function textOf(events: readonly NewEvent[]): string {
  return paragraphsOf(events).filter(Boolean).join("\n\n");
}

/** What the agent itself said after its last tool call or rejection. */
export function lastTextOf(events: readonly NewEvent[]): string {
  return paragraphsOf(events).at(-1) ?? "";
}

function paragraphsOf(events: readonly NewEvent[]): readonly string[] {
  const paragraphs = [""];
  for (const event of events) {
    if (event.subagent) continue;
    if (event.type === "text") paragraphs[paragraphs.length - 1] += event.text;
    if (event.type === "tool.started" || event.type === "answer.rejected") paragraphs.push("");
  }
  return paragraphs.map((paragraph) => paragraph.replace(/^\n+/, "").trimEnd());
}

/** A turn's text and calls, without the arguments and results, which can be too large to hold all at once. */
export async function outlineOf(events: AsyncIterable<NewEvent>, turnId: string): Promise<readonly NewEvent[]> {
  const outline: NewEvent[] = [];
  for await (const event of events) {
    if (event.turnId !== turnId) continue;
    if (event.type === "tool.started") outline.push({ ...event, args: {} });
    else if (event.type === "tool.finished") outline.push({ ...event, output: "" });
    else if (event.type === "text" || event.type === "answer.rejected") outline.push(event);
  }
  return outline;
}

/** The calls that have started and not finished. */
export function openCalls(events: readonly NewEvent[]): readonly Extract<NewEvent, { type: "tool.started" }>[] {
  const finished = new Set(events.map((event) => event.type === "tool.finished" && event.callId));
  return events.filter((event) => event.type === "tool.started").filter(({ callId }) => !finished.has(callId));
}
