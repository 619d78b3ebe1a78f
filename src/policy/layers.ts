// Joins the opinions of several policy files into one verdict.
import { z } from "zod";
import { withTimeout } from "../core/async/timeout.ts";
import { type Act, actsOf } from "./acts.ts";
import type { PolicySource } from "./file.ts";
import { isOwnOutput, offLimits, onlyReads, type ProtectedPaths } from "./guard.ts";
import { linksOutOf } from "./links.ts";
import { followLinks, isInside } from "./paths.ts";
import { HOST, type Platform, type Scene } from "./platform.ts";
import type { Action, Policy, PolicyContext, PolicyFunctions, ToolUse, Verdict } from "./policy.ts";
import { opinionOf, type Step, strictest } from "./rules.ts";

export interface JudgeOptions {
  /** How long a policy's function may take. */
  readonly timeoutMs?: number;
  /** Is told why a call could not be judged, which the model is not. */
  readonly onError?: (error: unknown) => void;
}

interface Layers extends JudgeOptions {
  /** The server's and the agent's. Where none has an opinion, the defaults hold. */
  readonly sources: readonly PolicySource[];
  /** Those of subagents, which can only make a verdict stricter. */
  readonly tightening?: readonly PolicySource[];
  readonly protectedPaths: ProtectedPaths;
  readonly platform?: Platform;
}

const ALLOW: Verdict = { action: "allow" };
const FUNCTION_TIMEOUT_MS = 10_000;

const ANSWERS = {
  beforeModel: answer(["allow", "deny"]),
  beforeTool: answer(["allow", "ask", "deny"]),
  onResponse: answer(["allow", "deny"]),
};

function answer(actions: readonly Action[]): z.ZodType<Verdict | undefined> {
  const action = z.enum(actions);
  const verdict = z.object({ action, reason: z.string().optional(), endTurn: z.boolean().optional() });
  return z.union([action.transform((action) => ({ action })), verdict]).optional();
}

export function agentPolicy({ sources, tightening = [], protectedPaths, platform = HOST, ...options }: Layers): Policy {
  return policyOf([...sources, ...tightening], options, async (use, given) => {
    const workspace = given.workspace && followLinks(platform.path.resolve(given.workspace), platform);
    const context = { ...given, workspace, platform };
    const verdicts: (Verdict | undefined)[] = [];
    for (const act of actsOf(use, context)) {
      const reason = act.place && offLimits(act.tool, act.place, protectedPaths, context);
      if (reason) return { action: "deny", reason };
      if (act.guessed) verdicts.push({ action: "ask", reason: "Where a redirection leads is decided at run time." });

      const [own, stricter] = await Promise.all([
        opinionsOn(act, sources, context, options),
        opinionsOn(act, tightening, context, options),
      ]);
      verdicts.push(...own.map((opinion) => opinion ?? defaultFor(act, context)), ...stricter);
      verdicts.push(await verdictOnLinks(act, [...sources, ...tightening], protectedPaths, context));
    }
    return strictest(verdicts);
  });
}

/**
 * Cursor's grep follows the links in a folder, so the protected paths and explicit rules hold for where they lead.
 * Defaults do not, since many a project has a link to an interpreter or a package.
 */
async function verdictOnLinks(
  act: Act,
  sources: readonly PolicySource[],
  protectedPaths: ProtectedPaths,
  context: Scene,
): Promise<Verdict | undefined> {
  if (act.tool !== "grep" || !act.place) return undefined;
  const files = sources.filter((source) => "rules" in source).map(({ rules }) => ({ default: undefined, rules }));
  const verdicts: (Verdict | undefined)[] = [];
  for await (const place of linksOutOf(act.place)) {
    if (place === "too many")
      return strictest([...verdicts, { action: "ask", reason: "This folder is too large to check for links." }]);
    if (offLimits(act.tool, place, protectedPaths, context)) {
      return {
        action: "deny",
        reason: `The link ${place.written} leads to files that belong to the gateway. Name a narrower folder.`,
      };
    }
    verdicts.push(...(await Promise.all(files.map((rules) => opinionOf(rules, { ...act, place }, context)))));
  }
  return strictest(verdicts);
}

/** Clients have approvals of their own, so only an explicit denial stops one of their calls. */
export function gatewayPolicy(source: PolicySource, options: JudgeOptions = {}): Policy {
  const denials =
    "rules" in source ? { default: undefined, rules: source.rules.filter(({ action }) => action === "deny") } : source;
  return policyOf([source], options, async (use, { caller }) => {
    if ("rules" in denials && denials.rules.length === 0) return ALLOW;
    const scene = { caller, platform: HOST };
    const opinions = await Promise.all(actsOf(use, scene).map((act) => opinionsOn(act, [denials], scene, options)));
    return opinions.flat().find((opinion) => opinion?.action === "deny");
  });
}

function policyOf(
  sources: readonly PolicySource[],
  options: JudgeOptions,
  judgeTool: (use: ToolUse, context: PolicyContext) => Promise<Verdict | undefined>,
): Policy {
  async function failingClosed(judgement: Promise<Verdict | undefined>): Promise<Verdict> {
    try {
      const verdict = (await judgement) ?? ALLOW;
      return verdict.action === "deny" ? { ...verdict, reason: verdict.reason || "The policy denies this." } : verdict;
    } catch (caught) {
      options.onError?.(caught);
      return { action: "deny", reason: "The policy could not judge this, so it is denied." };
    }
  }
  return {
    judgesPrompts: sources.some((source) => "functions" in source && source.functions.beforeModel),
    holdsResponses: sources.some((source) => "functions" in source && source.functions.onResponse),
    beforeModel: (request, context) =>
      failingClosed(consult(sources, "beforeModel", { ...request, ...context }, options)),
    beforeTool: (use, context) => failingClosed(judgeTool(use, context)),
    onResponse: (output, context) => failingClosed(consult(sources, "onResponse", { ...output, ...context }, options)),
  };
}

/** The strictest opinion on each step of an act. Functions are asked once, about the whole act. */
async function opinionsOn(
  act: Act,
  sources: readonly PolicySource[],
  context: Scene,
  options: JudgeOptions,
): Promise<(Verdict | undefined)[]> {
  const { tool, args, kind } = act;
  const { platform: _, ...shown } = context;
  const answered = await consult(sources, "beforeTool", { tool, args, kind, ...shown }, options);
  const commands = [...(act.commands ?? [])].flatMap(([key, line]) => line.map((command) => ({ key, ...command })));
  const steps: Step[] = commands.length > 0 ? commands.map((command) => ({ ...act, command })) : [act];
  const files = sources.filter((source) => "rules" in source);

  const opinions: (Verdict | undefined)[] = [];
  for (const step of steps) {
    const own = await Promise.all(files.map((rules) => opinionOf(rules, step, context)));
    opinions.push(strictest([answered, ...own, step.command?.onlySteers ? ALLOW : undefined]));
  }
  return opinions;
}

async function consult<Point extends keyof PolicyFunctions>(
  sources: readonly PolicySource[],
  point: Point,
  subject: Parameters<NonNullable<PolicyFunctions[Point]>>[0],
  { timeoutMs = FUNCTION_TIMEOUT_MS }: JudgeOptions,
): Promise<Verdict | undefined> {
  const answers = sources.map(async (source) => {
    const judge = "functions" in source ? source.functions[point] : undefined;
    // With a copy, a function cannot change what is run after it has been judged.
    const given = judge && (await withTimeout<unknown>(timeoutMs, judge(structuredClone(subject) as never)));
    return ANSWERS[point].parse(given);
  });
  return strictest(await Promise.all(answers));
}

function defaultFor({ tool, kind, place }: Act, context: Scene): Verdict {
  const { workspace, platform } = context;
  const readsWorkspace =
    onlyReads(tool) && workspace && place?.real.every((path) => isInside(path, workspace, platform));
  return kind === "agent" || readsWorkspace || (place && isOwnOutput(tool, place, context)) ? ALLOW : { action: "ask" };
}
