// What can be asked of the host, and what it answers. These schemas give the types, the checks and the OpenAPI document.
import { z } from "zod";
import { MAX_DEPTH, measureJson } from "../../core/input/json.ts";
import { SESSION_STATUSES } from "../../core/session.ts";
import type { JsonObject } from "../../core/transcript.ts";
import { ref } from "../checkout/ref.ts";
import { TURN_LIMITS } from "../definitions/config.ts";
import { jsonSchema } from "../definitions/output-schema.ts";
import { images } from "./images.ts";

export const MAX_MESSAGE_LENGTH = 1_000_000;

const message = z
  .string()
  .max(MAX_MESSAGE_LENGTH)
  .refine((text) => text.trim() !== "", "must not be empty");
const ifBusy = z
  .enum(["interrupt", "queue", "reject"])
  .default("interrupt")
  .describe("What to do if the session has a turn that has not settled.");

const name = z.string().min(1).max(256);
const key = z.string().min(1).max(400);
const count = z.coerce.number<number | string>().int().min(0);
const flag = z.union([z.boolean(), z.stringbool()], "must be true or false");

const MAX_METADATA_BYTES = 65_536;
const metadata = z
  .record(z.string(), z.unknown())
  .transform((given, context): JsonObject => {
    const text = toJson(given);
    if (text && Buffer.byteLength(text) <= MAX_METADATA_BYTES && measureJson(text).depth <= MAX_DEPTH)
      return JSON.parse(text);
    context.addIssue({ code: "custom", message: `must be JSON of at most ${MAX_METADATA_BYTES} bytes` });
    return z.NEVER;
  })
  .describe("For tools, hooks and policies. The model is not shown it.");

function toJson(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}

export const sender = z
  .strictObject({ authenticator: name, id: name, type: name })
  .describe('Who really sent the message. Over HTTP, "claimed:" is put before the authenticator.');

export const idempotencyKey = key.describe("A repeat of the request within 7 days gives the first one's turn.");

/** What a turn is to do, and on what terms. */
const task = {
  message,
  images: images.optional(),
  metadata: metadata.optional(),
  sender: sender.optional(),
  model: name.optional().describe("For this turn, in place of the agent's."),
  idempotencyKey: idempotencyKey.optional(),
  newTurn: z.boolean().optional().describe("Keeps the message from being taken for the answer to an open question."),
  wait: z.boolean().optional().describe("Answers only once the turn has settled, with its outcome."),
  outputSchema: jsonSchema.optional().describe("A JSON Schema that the answer must fit, in place of the agent's."),
  limits: z.strictObject(TURN_LIMITS).partial().optional().describe("For this turn. The agent's own still hold."),
  unattended: z.boolean().optional().describe("Denies each call of this turn that needs an approval."),
};

export const newMessage = z.strictObject({ ...task, ifBusy });

const pastMessage = z.strictObject({ role: z.enum(["user", "assistant"]), content: z.string() });

export const MAX_HISTORY = 20_000;
/** Cut short first, because every item would be checked before the length is. */
const history = z.preprocess(
  (items: z.input<typeof pastMessage>[]) => (Array.isArray(items) ? items.slice(0, MAX_HISTORY + 1) : items),
  z.array(pastMessage).max(MAX_HISTORY),
);

const commit = z.string().regex(/^([\da-f]{40}|[\da-f]{64})$/, "must be a commit's whole hash");

export const newSession = z.strictObject({
  agent: name,
  ...task,
  key: key.optional().describe("A key that is known already continues its session."),
  channel: name.optional().describe("The channel that the session belongs to, which has keys of its own."),
  revision: z.strictObject({ head: commit, base: commit }).optional().describe("For a channel's pull requests."),
  title: z.string().optional().describe("For a new session, in place of the start of its message."),
  workspace: z.string().optional().describe("An absolute path inside one of the agent's workspaceRoots."),
  ref: ref.optional().describe("Where the agent's checkout starts: a branch, a tag, a commit or a full name."),
  history: history.optional().describe("Earlier messages, for a new session."),
  ifBusy,
});

export const sessionFilter = z.object({
  agent: z
    .string()
    .regex(/^[^\0]+$/)
    .optional(),
  key: key.optional(),
  channel: name.optional(),
  status: z.enum(SESSION_STATUSES).optional(),
  text: z.string().trim().max(200).optional().describe("Part of the title, the key or the id, in any letter case."),
  limit: count.min(1).max(1000).default(100),
  offset: count.default(0),
});

export const MAX_PAGE_EVENTS = 10_000;

export const eventFilter = z.object({
  after: count.default(0).describe("Only events with a higher number."),
  before: count.optional().describe("Only events with a lower number."),
  tail: flag.optional().describe("Gives the last page of the range, not the first. It is the default with `before`."),
  limit: count.min(1).max(MAX_PAGE_EVENTS).default(MAX_PAGE_EVENTS),
});

export const diffOptions = z.object({
  committed: flag.default(false).describe("Only the commits on the session's branch, which is what a push would send."),
});

export const decision = z
  .strictObject({
    decision: z.enum(["allow", "deny"]),
    reason: z.string().max(10_000).optional(),
    scope: z
      .enum(["call", "session"])
      .optional()
      .describe("Whether to allow identical calls for the rest of the session."),
    endTurn: z.boolean().optional().describe("Whether a denial also ends the turn."),
  })
  .refine((given) => given.scope !== "session" || given.decision === "allow", {
    path: ["scope"],
    error: 'goes only with "allow"',
  })
  .refine((given) => !given.endTurn || given.decision === "deny", {
    path: ["endTurn"],
    error: 'goes only with "deny"',
  });

export const answer = z.strictObject({ answer: message, sender: sender.optional(), metadata: metadata.optional() });

export const toolArguments = z.record(z.string(), z.unknown()).default({});

export const startedTurn = z.object({ id: z.string(), turnId: z.string() });

export const settledTurn = startedTurn.extend({
  outcome: z.enum(["completed", "cancelled", "failed"]),
  text: z.string().describe("All that the agent said in the turn."),
  answer: z.string().optional().describe("The text of the turn's last step."),
  output: z.unknown().optional().describe("The answer, parsed, if the turn had a schema and completed."),
  error: z.object({ code: z.string(), message: z.string(), retryable: z.boolean().optional() }).optional(),
});

export const sessionInfo = z.object({
  id: z.string(),
  agent: z.string(),
  key: z.string().optional(),
  channel: z.string().optional(),
  title: z.string().describe("The start of its first message."),
  workspace: z.string(),
  checkout: z.object({ url: z.string(), ref: z.string().optional(), branch: z.string() }).optional(),
  status: z
    .enum(SESSION_STATUSES)
    .describe(
      "One that is waiting needs an approval or an answer, and one that is queued needs a slot among the open runs, or its borrowed folder.",
    ),
  queuedMessages: z.number().optional().describe("How many messages wait behind its current turn, if any do."),
  stalled: z.literal(true).optional().describe("It has a turn that nothing runs, because its agent has been removed."),
  cost: z.number().nullable().describe("Its value at list price, in US dollars. Null if none of its use has a price."),
  unpricedTokens: z.number().describe("The tokens that cost leaves out."),
  charged: z.number().nullable().describe("What Cursor says that it charged, in US dollars. Null if it has not said."),
  unreportedTokens: z.number().describe("The tokens that charged leaves out."),
  lastSeq: z.number(),
  createdAt: z.number(),
  updatedAt: z.number(),
});

export const approvalInfo = z.object({
  id: z.string(),
  sessionId: z.string(),
  sessionTitle: z.string().optional().describe("Left out if the session is someone else's."),
  agent: z.string(),
  subagent: z.string().optional(),
  tool: z.string(),
  args: z.record(z.string(), z.unknown()),
  reason: z.string().optional().describe("Why it is asked."),
  links: z
    .array(z.object({ path: z.string(), target: z.string() }))
    .optional()
    .describe("The call's paths that lead through symbolic links, and the files that they really name."),
  owner: z.string().describe("Whose session it is. An admin is also shown the members' approvals that need one."),
  canAllow: z.boolean().describe("False if only an admin can allow it."),
  createdAt: z.number(),
  expiresAt: z.number(),
});

export const questionInfo = z.object({
  id: z.string(),
  sessionId: z.string(),
  sessionTitle: z.string(),
  turnId: z.string(),
  agent: z.string(),
  subagent: z.string().optional(),
  question: z.string(),
  options: z.array(z.string()).optional().describe("Suggestions. Any other answer is as good."),
  createdAt: z.number(),
  expiresAt: z.number(),
});

export const agentInfo = z.object({
  name: z.string(),
  description: z.string(),
  tools: z.array(z.string()),
  model: z.string().optional(),
  problem: z.string().optional().describe("Why the agent cannot be loaded, if it cannot."),
});

export const toolOutcome = z.discriminatedUnion("status", [
  z.object({ status: z.literal("finished"), sessionId: z.string(), output: z.string(), isError: z.boolean() }),
  z.object({ status: z.literal("waiting"), sessionId: z.string(), approvalId: z.string() }),
]);

export type NewSession = z.input<typeof newSession>;
export type NewMessage = z.input<typeof newMessage>;
export type StartedTurn = z.output<typeof startedTurn>;
export type SettledTurn = z.output<typeof settledTurn>;
export type SessionInfo = z.output<typeof sessionInfo>;
export type ApprovalInfo = z.output<typeof approvalInfo>;
export type QuestionInfo = z.output<typeof questionInfo>;
export type AgentInfo = z.output<typeof agentInfo>;
export type ToolOutcome = z.output<typeof toolOutcome>;
