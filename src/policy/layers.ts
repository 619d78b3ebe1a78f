// Joins the opinions of several policy files into one verdict.
import { z } from "zod";
import { withTimeout } from "../core/async/timeout.ts";
import { type Act, actsOf } from "./acts.ts";
import { verdictOnContents } from "./contents.ts";
import type { PolicySource } from "./file.ts";
import { isOwnOutput, offLimits, onlyReads, type ProtectedPaths } from "./guard.ts";
import { followLinks, isInside } from "./paths.ts";
import { HOST, type Platform, type Scene } from "./platform.ts";
import type { Action, Policy, PolicyContext, PolicyFunctions, ToolUse, ToolVerdict, Verdict } from "./policy.ts";
import { opinionOf, pathRestrictions, type Step, strictest } from "./rules.ts";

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
  /** Whether a sandbox keeps commands from the protected paths. */
  readonly isSandboxed?: boolean;
  readonly platform?: Platform;
}

const ALLOW: Verdict = { action: "allow" };
const GUESSED: Verdict = { action: "ask", reason: "Where a redirection leads is decided at run time." };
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

export function agentPolicy(layers: Layers): Policy {
  const { sources, tightening = [], protectedPaths, isSandboxed, platform = HOST, ...options } = layers;
  const all = [...sources, ...tightening];
  const files = all.filter((source) => "rules" in source);
  /** Whether the verdict on an act could be stricter if its path were another. */
  const dependsOnPath = (act: Act, scene: Scene): boolean =>
    !isSandboxed ||
    all.some((source) =>
      "rules" in source ? pathRestrictions(source, act, scene).length > 0 : source.functions.beforeTool,
    );
  return policyOf(all, options, async (use, given) => {
    const workspace = given.workspace && followLinks(platform.path.resolve(given.workspace), platform);
    const context = { ...given, workspace, platform };
    const verdicts: (Verdict | undefined)[] = [];
    let contents: ToolVerdict | undefined;
    for (const act of actsOf(use, context)) {
      const reason = act.place && offLimits(act.tool, act.place, protectedPaths, context);
      if (reason) {
        verdicts.unshift({ action: "deny", reason }, ...files.map((rules) => opinionOf(rules, act, context)));
        continue;
      }
      if (act.guessed && dependsOnPath(act, context)) verdicts.push(GUESSED);

      const [own, stricter] = await Promise.all([
        opinionsOn(act, sources, context, options),
        opinionsOn(act, tightening, context, options),
      ]);
      verdicts.push(...own.map((opinion) => opinion ?? defaultFor(act, context)), ...stricter);
      if (strictest(verdicts)?.action !== "deny")
        contents ??= await verdictOnContents(act, files, protectedPaths, context);
    }
    const verdict = strictest([...verdicts, contents]);
    return verdict && contents?.leaveOut ? { ...verdict, leaveOut: contents.leaveOut } : verdict;
  });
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
  judgeTool: (use: ToolUse, context: PolicyContext) => Promise<ToolVerdict | undefined>,
): Policy {
  async function failingClosed(judgement: Promise<ToolVerdict | undefined>): Promise<ToolVerdict> {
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
  return steps.map((step) => {
    const own = files.map((rules) => opinionOf(rules, step, context));
    return strictest([answered, ...own, step.command?.onlySteers ? ALLOW : undefined]);
  });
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

function defaultFor({ tool, kind, place, guessed }: Act, context: Scene): Verdict {
  if (guessed) return GUESSED;
  const { workspace, platform } = context;
  const readsWorkspace =
    onlyReads(tool) && workspace && place?.real.every((path) => isInside(path, workspace, platform));
  return kind === "agent" || readsWorkspace || (place && isOwnOutput(tool, place, context)) ? ALLOW : { action: "ask" };
}
