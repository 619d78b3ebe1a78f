import { CaretgateError } from "../../core/error.ts";
import { type ToolCall, textPart } from "../../core/transcript.ts";
import { denial } from "../../policy/enforce.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Run } from "../../runs/run.ts";

/** Gives the calls that the client may be shown. */
export type CallFilter = (calls: readonly ToolCall[]) => Promise<readonly ToolCall[]>;

const MAX_DENIALS = 20;

/** A denied call never reaches the client: the model gets the denial as its result, and goes on. */
export function filterCallsByPolicy(policy: Policy, run: Run): CallFilter {
  let denials = 0;
  return async (calls) => {
    const allowed: ToolCall[] = [];
    for (const call of calls) {
      const verdict = await policy.beforeTool(
        { tool: call.name, args: call.input, kind: "client" },
        { caller: run.owner },
      );
      if (verdict.action !== "deny") allowed.push(call);
      else if (++denials < MAX_DENIALS)
        await run.answer(
          new Map([[call.id, { content: [textPart(denial("This call", verdict))], isError: true }]]),
          [],
        );
      else throw new CaretgateError("breaker", "The model kept making calls that the policy denies, and was stopped.");
    }
    return allowed;
  };
}
