import type { Checkpoint } from "../core/backend.ts";
import { type CaretgateError, overflowError } from "../core/error.ts";
import { textPart } from "../core/transcript.ts";
import type { TurnDriver, TurnEnding } from "../core/turn/driver.ts";

type Acknowledgement =
  { readonly type: "completed"; readonly checkpoint: Checkpoint } | Exclude<TurnEnding, { type: "completed" }>;

const NOT_YET = { content: [textPart('Nothing can be run until the last part has come. Reply "OK".')], isError: true };
const MAX_CALLS = 20;

/** Reads the model's reply to one part of a long history. Its text is dropped, and its calls are refused. */
export async function acknowledgement(driver: TurnDriver): Promise<Acknowledgement> {
  let calls = 0;
  for await (const event of driver.events) {
    const asked = event.type === "calls" ? event.calls : event.type === "permission" ? [event.call] : [];
    calls += asked.length;
    if (calls > MAX_CALLS) driver.cancel();
    for (const { id } of asked) driver.answer(id, NOT_YET);
  }
  const ending = await driver.ended;
  if (ending.type === "completed" && ending.checkpoint) return { type: "completed", checkpoint: ending.checkpoint };
  if (ending.type !== "completed" && calls <= MAX_CALLS) return ending;
  return { type: "failed", error: cannotLoad(driver.steps.context), progress: "heard" };
}

/** An overflow makes the client compact, after which the history fits one message. */
function cannotLoad(partTokens: number): CaretgateError {
  return overflowError(2 * partTokens, partTokens);
}
