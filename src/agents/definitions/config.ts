// The default export of agent.ts.
import { Cron } from "croner";
import { z } from "zod";
import { aFunction, fields } from "../../files/mistakes.ts";
import { ref } from "../checkout/ref.ts";
import { problemWithUrl } from "../checkout/remote.ts";
import type { AgentConfig, Limits } from "./define.ts";
import { zodOrJsonSchema } from "./output-schema.ts";
import { SHELL_SETTINGS } from "./sandbox.ts";

const HOUR_MS = 3_600_000;
/** Node's timers fire at once when given much more. */
const MAX_TIMEOUT_MS = 24 * 24 * HOUR_MS;

export const DEFAULT_LIMITS: Limits = {
  toolTimeoutMs: HOUR_MS / 2,
  approvalTimeoutMs: 24 * HOUR_MS,
  maxToolCalls: 1000,
  backgroundIdleMs: HOUR_MS / 2,
};

export const text = z.string().trim().min(1, "is empty.");
export const timeout = z.int().positive().max(MAX_TIMEOUT_MS, "is more than 24 days.");
export const TURN_LIMITS = { turnTimeoutMs: timeout, maxTurnTokens: z.int().positive() };

const strings = z.record(z.string(), z.string());
const localServer = fields({ command: text, args: z.array(z.string()).optional(), env: strings.optional() });
const remoteServer = fields({ url: z.url({ protocol: /^https?$/ }), headers: strings.optional() });

/** Not a union, which could not say what is wrong with the kind that was meant. */
const mcpServer = z.looseObject({}).transform((given, context) => {
  const result = ("url" in given ? remoteServer : localServer).safeParse(given);
  for (const { path, message } of result.error?.issues ?? []) context.addIssue({ code: "custom", path, message });
  return result.data ?? z.NEVER;
});

const schedule = fields({
  cron: text.superRefine((cron, context) => {
    try {
      if (!new Cron(cron).nextRun()) context.addIssue(`"${cron}" never comes round.`);
    } catch (caught) {
      context.addIssue(`"${cron}" is not a cron expression (${(caught as Error).message})`);
    }
  }),
  message: text,
  timezone: text.refine(isTimeZone, "is not a time zone such as Europe/Paris.").optional(),
  key: text.optional(),
  unattended: z.boolean().optional(),
  ref: ref.optional(),
});

const checkout = fields({
  url: text.superRefine((url, context) => {
    const problem = problemWithUrl(url);
    if (problem) context.addIssue(problem);
  }),
  ref: ref.optional(),
  setup: text.optional(),
});

export const CONFIG: z.ZodType<AgentConfig> = fields({
  description: text,
  model: text,
  cwd: text,
  workspaceDir: text,
  workspaceRoots: z.array(text),
  ...SHELL_SETTINGS,
  checkout,
  repositoryRules: z.boolean(),
  retentionDays: z.number().positive().max(3650),
  mcpServers: z.record(text, mcpServer),
  unattended: z.boolean(),
  askUser: z.boolean(),
  outputSchema: zodOrJsonSchema,
  schedules: z.array(schedule),
  limits: fields({
    toolTimeoutMs: timeout,
    approvalTimeoutMs: timeout,
    backgroundIdleMs: timeout,
    maxToolCalls: z.int().positive(),
    dailyDollars: z.number().nonnegative(),
    monthlyDollars: z.number().nonnegative(),
    ...TURN_LIMITS,
  }).partial(),
  hooks: fields({ onEvent: aFunction<NonNullable<AgentConfig["hooks"]>["onEvent"]>() }).partial(),
}).partial();

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}
