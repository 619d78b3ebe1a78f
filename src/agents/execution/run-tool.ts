import { once } from "node:events";
import { withTimeout } from "../../core/async/timeout.ts";
import type { JsonObject } from "../../core/transcript.ts";
import type { AgentTool } from "../definitions/agent.ts";
import type { ToolContext } from "../definitions/define.ts";

export interface ToolOutput {
  readonly output: string;
  readonly isError: boolean;
}

interface Invocation {
  readonly args: JsonObject;
  readonly context: ToolContext;
  readonly timeoutMs: number;
  /** Gives a denial, or nothing. What it throws ends the turn. */
  admit(needsApproval: boolean): Promise<string | undefined>;
}

/** Cursor is reported to refuse a message of about a megabyte. */
const MAX_OUTPUT_BYTES = 800_000;

/** Runs one of an agent's own tools. Whatever goes wrong with it is an error for the model to read. */
export async function runTool(tool: AgentTool, { args, context, timeoutMs, admit }: Invocation): Promise<ToolOutput> {
  const prepared = await supervised(timeoutMs, context.signal, () => tool.prepare(args)).catch(failed);
  if ("isError" in prepared) return prepared;
  const denial = await admit(prepared.needsApproval);
  if (denial) return { output: denial, isError: true };

  context.signal.throwIfAborted();
  return supervised(timeoutMs, context.signal, async (signal) => {
    const value = await prepared.execute({ ...context, signal });
    const output = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
    if (Buffer.byteLength(output) > MAX_OUTPUT_BYTES) {
      throw new Error(`The tool ran, but its result is over the limit of ${MAX_OUTPUT_BYTES} bytes.`);
    }
    return { output, isError: false };
  }).catch(failed);
}

/** Runs work of Caretgate's own in a tool's place, with the same deadline and the same way of failing. */
export function runAsTool(
  timeoutMs: number,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<ToolOutput>,
): Promise<ToolOutput> {
  return supervised(timeoutMs, signal, work).catch(failed);
}

/** Stops waiting when the time is up or `outer` aborts, whether or not the work heeds its signal. */
async function supervised<T>(ms: number, outer: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const late = new AbortController();
  const signal = AbortSignal.any([outer, late.signal]);
  const aborted = once(signal, "abort").then(() => Promise.reject(signal.reason));
  return withTimeout(ms, Promise.race([aborted, work(signal)]), () => {
    late.abort(new Error(`The tool timed out after ${ms / 1000} s.`));
    return aborted;
  });
}

function failed(caught: unknown): ToolOutput {
  return { output: caught instanceof Error ? caught.message : String(caught), isError: true };
}
