// Reads a policy from disk. A mistake is an error, never a looser policy.
import { resolve } from "node:path";
import { braceExpand } from "minimatch";
import { z } from "zod";
import { failure } from "../core/failure.ts";
import { aFunction, checked, fields, suggestion } from "../files/mistakes.ts";
import { type Importer, MODULE_EXTENSION, newImporter } from "../files/modules.ts";
import { readText } from "../files/text.ts";
import { guarded } from "../files/user-code.ts";
import { parseYaml } from "../files/yaml.ts";
import { BUILTIN_TOOLS, isPathKey } from "./acts.ts";
import { readingsOf } from "./path-patterns.ts";
import { matchesName } from "./patterns.ts";
import type { PolicyFunctions } from "./policy.ts";
import type { Rules } from "./rules.ts";

export type PolicySource = Rules | { readonly functions: PolicyFunctions };

const MAX_PATTERN_LENGTH = 1000;
const MAX_ALTERNATIVES = 256;

const VARIABLE = /^(%\w+%|\$env:\w+|\$HOME\b|\$\{\w+\})/i;

const action = z.preprocess(
  (word) => (typeof word === "string" ? word.trim().toLowerCase() : word),
  z.enum(["allow", "ask", "deny"], {
    error: ({ input }) => `must be allow, ask or deny, not ${JSON.stringify(input ?? "")}.`,
  }),
);

const pattern = z
  .string("must be a pattern, or a list of patterns.")
  .trim()
  .min(1, "is empty.")
  .max(MAX_PATTERN_LENGTH, `is longer than ${MAX_PATTERN_LENGTH} characters.`)
  .refine((text) => !text.startsWith("!"), 'cannot be negated with "!". Write a rule with the opposite action.')
  .refine((text) => !/^[“”‘’]|[^\S \n]|\p{Cf}/u.test(text), "has a curly quote or an invisible character. Retype it.")
  .refine((text) => alternativesOf(text).length <= MAX_ALTERNATIVES, `has more than ${MAX_ALTERNATIVES} alternatives.`);

const patterns = z.preprocess((given) => [given].flat(), z.array(pattern).min(1, "is empty."));

const RULE = {
  tool: patterns
    .transform((names) => names.flatMap(alternativesOf))
    .refine((names) => !names.some((name) => /[\s,]/.test(name)), "must be one name, or a [list]."),
  args: z
    .record(z.string(), patterns, "must give a pattern for each argument.")
    .refine((args) => Object.keys(args).length > 0, "is empty. Leave it out to match every call.")
    .optional(),
  action,
  reason: z.string("must be text.").trim().nullish(),
  endTurn: z.stringbool("must be true or false.").optional(),
};

const RULES = anyCase({
  default: action.optional(),
  rules: z
    .array(
      anyCase(RULE).refine(({ action, endTurn }) => !endTurn || action === "deny", {
        path: ["endTurn"],
        error: 'needs "action: deny".',
      }),
      'must be a list, with "-" before each rule.',
    )
    .nullish(),
});

const FUNCTIONS = fields({
  beforeModel: aFunction<PolicyFunctions["beforeModel"]>().optional(),
  beforeTool: aFunction<PolicyFunctions["beforeTool"]>().optional(),
  onResponse: aFunction<PolicyFunctions["onResponse"]>().optional(),
}).refine((functions) => Object.values(functions).some(Boolean), "has none of beforeModel, beforeTool and onResponse.");

/** Reads YAML rules, or a module that exports functions. Rejects with a line for each mistake. */
export async function loadPolicyFile(file: string, importer?: Importer): Promise<PolicySource> {
  if (MODULE_EXTENSION.test(file)) {
    const given = checked(FUNCTIONS, await (importer ?? newImporter())(resolve(file)), () => file);
    return {
      functions: {
        beforeModel: guarded(file, given.beforeModel),
        beforeTool: guarded(file, given.beforeTool),
        onResponse: guarded(file, given.onResponse),
      },
    };
  }
  const source = readText(file);
  // An editor empties a file just before it saves it, and a failed copy leaves it so.
  if (!source.trim()) throw failure(`${file}: is empty. For no rules, write "rules: []".`);
  const { value, lineOf } = parseYaml(file, source);
  const placeOf = (path: readonly PropertyKey[]): string => `${file}:${lineOf(path)}`;
  const given = checked(RULES, value ?? {}, placeOf);
  const rules = (given.rules ?? []).map(({ tool, args = {}, action, reason, endTurn }, index) => ({
    tools: tool,
    args: Object.fromEntries(
      Object.entries(args).map(([key, given]) => {
        const readings = isPathKey(key) ? given.flatMap((text) => readingsOf(text, action !== "allow")) : given;
        return [key, readings.flatMap(alternativesOf)];
      }),
    ),
    action,
    reason: reason ?? undefined,
    endTurn,
    origin: placeOf(["rules", index]),
  }));
  return { default: given.default, rules };
}

function alternativesOf(pattern: string): string[] {
  return braceExpand(pattern, { braceExpandMax: MAX_ALTERNATIVES + 1 });
}

/** A tool's name, and its arguments if they are known. */
export type Signature = readonly [string, readonly string[] | undefined];

/** Finds the restrictions that can never apply, and so would quietly let through what they were meant to stop. */
export function idleRules(source: PolicySource, own: readonly Signature[]): string[] {
  if ("functions" in source) return [];
  const known = [...BUILTIN_TOOLS, ...own];
  return source.rules
    .filter(({ action }) => action !== "allow")
    .flatMap(({ tools, args, origin }) => {
      const paths = Object.entries(args).flatMap(([key, patterns]) => (isPathKey(key) ? patterns : []));
      const variable = paths.map((path) => VARIABLE.exec(path)?.[0]).find(Boolean);
      if (variable) return [`${origin}: ${variable} is not expanded in a path. Write the folder out, or start with ~.`];
      // What an MCP server offers is only known once it runs.
      if (tools.some((tool) => /^(mcp[:*]|\*)/i.test(tool))) return [];
      const named = (tool: string): typeof known => known.filter(([name]) => matchesName(tool, name));
      const unknown = tools.find((tool) => named(tool).length === 0);
      const names = [...known.map(([name]) => name), "mcp:NAME"];
      if (unknown) return [`${origin}: there is no tool "${unknown}". ${suggestion(unknown, names)}`];

      const keys = [...new Set(tools.flatMap(named).flatMap(([, keys]) => keys ?? Object.keys(args)))];
      return Object.keys(args)
        .filter((key) => !keys.some((own) => own.toLowerCase() === key.toLowerCase()))
        .map(
          (key) =>
            `${origin}: ${tools.join(", ")} has no argument "${key}". ${keys.length ? suggestion(key, keys) : ""}`,
        );
    });
}

/** An object with these fields, whose names may be in any letter case. */
function anyCase<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  return z.preprocess((given, context) => {
    if (typeof given !== "object" || given === null || Array.isArray(given)) return given;
    const renamed = new Map<string, unknown>();
    for (const [key, value] of Object.entries(given)) {
      const name = Object.keys(shape).find((own) => own.toLowerCase() === key.toLowerCase()) ?? key.toLowerCase();
      if (renamed.has(name)) context.addIssue({ code: "custom", path: [key], message: "is given twice." });
      renamed.set(name, value);
    }
    return Object.fromEntries(renamed);
  }, fields(shape));
}
