import { nameOfChoice } from "../accounts/model-names.ts";
import type { ModelChoice } from "../core/backend.ts";
import type { Prompt } from "../core/dialect.ts";
import { digestOf } from "../core/digest.ts";
import { normalise } from "../core/normalise.ts";
import { oncePerList } from "../core/tool-lists.ts";
import type { ClientMessage } from "../core/transcript.ts";
import type { Payer } from "../runs/usage-recorder.ts";
import type { Attachments } from "./attachments/attachments.ts";
import type { HistoryDigest } from "./history/digest.ts";
import { digestHistory } from "./history/recent-digests.ts";
import { OutputConstraints } from "./reply/constraints.ts";

export interface Caller extends Payer {
  /** Tells a subagent that inherited a history from its parent, where the client says so. */
  readonly branch: string;
}

/** What is fixed when a run starts. A request can go on with a run only if it has the same. */
export interface Setup extends Pick<Caller, "owner" | "branch"> {
  readonly system: string;
  readonly model: string;
  readonly tools: string;
  readonly webSearch: boolean;
}

/** A prompt, with everything worked out that deciding where it continues depends on. */
export interface Request {
  readonly prompt: Prompt;
  readonly constraints: OutputConstraints;
  readonly system: string;
  readonly messages: readonly ClientMessage[];
  readonly attachments: Attachments;
  /** Where the messages after the last assistant message begin. It is 0 in a new conversation. */
  readonly firstNewIndex: number;
  readonly digest: HistoryDigest;
  readonly setup: Setup;
}

export function prepare(
  prompt: Prompt,
  choice: ModelChoice,
  { owner, branch }: Caller,
  attachments: Attachments,
): Request {
  const constraints = new OutputConstraints(prompt);
  const { messages, system: instructions } = normalise(prompt);
  const system = [instructions, constraints.rule].filter(Boolean).join("\n\n");
  return {
    prompt,
    constraints,
    system,
    messages,
    attachments,
    firstNewIndex: messages.findLastIndex(({ role }) => role === "assistant") + 1,
    digest: digestHistory(owner, messages),
    setup: {
      owner,
      branch,
      system: digestOf(system),
      model: nameOfChoice(choice),
      tools: digestTools(constraints.tools),
      webSearch: prompt.webSearch !== undefined && prompt.toolChoice !== "none",
    },
  };
}

/** Leaves out order and wording, which clients change from one request to the next. */
export const digestTools = oncePerList((tools): string => {
  const withoutWording = (key: string, value: unknown): unknown => {
    if (key === "description" && typeof value === "string") return undefined;
    const isRecord = typeof value === "object" && value !== null && !Array.isArray(value);
    return isRecord ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  };
  const shapes = tools.map(({ name, inputSchema }) => JSON.stringify([name, inputSchema], withoutWording));
  return digestOf(shapes.sort().join());
});
