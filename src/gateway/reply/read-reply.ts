import type { Checkpoint, Delta } from "../../core/backend.ts";
import type { Finish, Output, PlacedSearch, Reply } from "../../core/dialect.ts";
import { blankLineBetween } from "../../core/text.ts";
import type { ToolCall } from "../../core/transcript.ts";
import type { TurnEnding } from "../../core/turn/driver.ts";
import { estimateText } from "../../core/usage.ts";
import type { ClientRun } from "../history/parked-runs.ts";
import type { Request } from "../request.ts";
import type { CallFilter } from "./call-filter.ts";
import { Cutoff } from "./cutoff.ts";
import { PrefillTrimmer } from "./prefill.ts";

/** Returns a promise only when the reader should wait for the client to catch up. */
export type DeltaListener = (output: Output) => Promise<void> | undefined;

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
  let cutoff = new Cutoff(prompt.stop, prompt.maxTokens);
  const prefill = new PrefillTrimmer(request);
  const said = { text: "", reasoning: "" };
  const searches: PlacedSearch[] = [];
  /** Whether the next delta of each type is the first of its step. */
  const opensStep = { text: false, reasoning: false };

  const say = (type: Delta["type"], text: string): Promise<void> | undefined => {
    said[type] += text;
    return text ? listener?.({ type, text }) : undefined;
  };

  /** Sets a step's text apart from the earlier steps'. An answer in a required format is the last step's alone. */
  const apart = ({ type, text }: Delta): string => {
    if (!opensStep[type]) return text;
    opensStep[type] = false;
    if (type === "reasoning") return blankLineBetween(said.reasoning, text) + text;
    if (!constraints.rule) return blankLineBetween(said.text + cutoff.held + prefill.held, text) + text;
    said.text = "";
    cutoff = new Cutoff(prompt.stop, prompt.maxTokens);
    return text;
  };

  const flush = (): Promise<void> | undefined => say("text", cutoff.push(prefill.flush()) + cutoff.flush());

  const finish = async (calls: readonly ToolCall[], checkpoint?: Checkpoint): Promise<Reading> => {
    await flush();
    const ending: Finish = calls.length > 0 ? { reason: "calls" } : (cutoff.finish ?? { reason: "done" });
    if (cutoff.finish) held.canCheckpoint = false;
    const usage = run.steps.read();
    // The turn may have run on past the cut, and the client is not charged for what it never sees.
    if (ending.reason === "length" || ending.reason === "stop") {
      const output = usage.reasoning + estimateText(said.text);
      return { type: "replied", reply: { ...said, searches, calls, finish: ending, usage: { ...usage, output } } };
    }
    return { type: "replied", reply: { ...said, searches, calls, finish: ending, usage }, checkpoint };
  };

  const showCalls = (): Promise<Reading> => finish(unshown.splice(0, prompt.parallelCalls ? Infinity : 1));

  if (unshown.length > 0) return showCalls();
  for await (const event of run.events) {
    switch (event.type) {
      case "step":
        opensStep.text = opensStep.reasoning = true;
        break;
      case "reasoning":
      case "text": {
        const text = apart(event);
        const backlog = say(event.type, event.type === "text" ? cutoff.push(prefill.push(text)) : text);
        if (backlog) await backlog;
        if (cutoff.finish && constraints.mayEndAt(said.text) && !constraints.lacksSearch(searches) && !run.hasOpenCalls)
          return finish([]);
        break;
      }
      case "search":
        await flush();
        opensStep.text = opensStep.reasoning = true;
        searches.push({ ...event, at: constraints.rule ? 0 : said.text.length });
        await listener?.(event);
        break;
      case "calls":
        unshown.push(...(filter ? await filter(event.calls) : event.calls));
        if (unshown.length > 0) return showCalls();
        break;
      case "completed":
        return finish([], event.checkpoint);
      case "failed":
        return { ...event, isPartial: said.text !== "" || said.reasoning !== "" || searches.length > 0 };
      case "cancelled":
        return event;
    }
  }
  return { type: "cancelled" };
}
