import type { Checkpoint, Delta } from "../../core/backend.ts";
import type { Finish, Reply } from "../../core/dialect.ts";
import type { ToolCall } from "../../core/transcript.ts";
import type { TurnEnding } from "../../core/turn/driver.ts";
import { estimateText } from "../../core/usage.ts";
import type { ClientRun } from "../history/parked-runs.ts";
import type { Request } from "../request.ts";
import type { CallFilter } from "./call-filter.ts";
import { Cutoff } from "./cutoff.ts";

/** Returns a promise only when the reader should wait for the client to catch up. */
export type DeltaListener = (delta: Delta) => Promise<void> | undefined;

export type Reading =
  | { readonly type: "replied"; readonly reply: Reply; readonly checkpoint?: Checkpoint | undefined }
  /** `isPartial` says that some of the reply came first. */
  | (Extract<TurnEnding, { type: "failed" }> & { readonly isPartial: boolean })
  | { readonly type: "cancelled" };

/** Reads one response's worth of a turn: up to its next calls, its end, or the client's own limits. */
export async function readReply(
  held: ClientRun,
  request: Request,
  filter: CallFilter | undefined,
  listener: DeltaListener | undefined,
): Promise<Reading> {
  const { run, unshown } = held;
  const { prompt, constraints } = request;
  const cutoff = new Cutoff(prompt.stop, prompt.maxTokens);
  const said = { text: "", reasoning: "" };

  const say = (type: Delta["type"], text: string): Promise<void> | undefined => {
    said[type] += text;
    return text ? listener?.({ type, text }) : undefined;
  };

  const finish = async (calls: readonly ToolCall[], checkpoint?: Checkpoint): Promise<Reading> => {
    await say("text", cutoff.flush());
    const ending: Finish = calls.length > 0 ? { reason: "calls" } : (cutoff.finish ?? { reason: "done" });
    if (cutoff.finish) held.canCheckpoint = false;
    const usage = run.steps.read();
    // The turn may have run on past the cut, and the client is not charged for what it never sees.
    if (ending.reason === "length" || ending.reason === "stop") {
      const output = usage.reasoning + estimateText(said.text);
      return { type: "replied", reply: { ...said, calls, finish: ending, usage: { ...usage, output } } };
    }
    return { type: "replied", reply: { ...said, calls, finish: ending, usage }, checkpoint };
  };

  const showCalls = (): Promise<Reading> => finish(unshown.splice(0, prompt.parallelCalls ? Infinity : 1));

  if (unshown.length > 0) return showCalls();
  for await (const event of run.events) {
    switch (event.type) {
      case "reasoning":
      case "text": {
        const backlog = say(event.type, event.type === "text" ? cutoff.push(event.text) : event.text);
        if (backlog) await backlog;
        if (cutoff.finish && !constraints.requiredTools && !run.hasOpenCalls) return finish([]);
        break;
      }
      case "calls":
        unshown.push(...(filter ? await filter(event.calls) : event.calls));
        if (unshown.length > 0) return showCalls();
        break;
      case "completed":
        return finish([], event.checkpoint);
      case "failed":
        return { ...event, isPartial: said.text !== "" || said.reasoning !== "" };
      case "cancelled":
        return event;
    }
  }
  return { type: "cancelled" };
}
