// What a file of rules says about an act.
import type { Json } from "../core/transcript.ts";
import { type Act, type Command, isPathKey } from "./acts.ts";
import { clientPaths } from "./aliases.ts";
import { allowedPaths, anyOf, type PathTest, restrictedClientPaths, restrictedPaths } from "./path-patterns.ts";
import { folded, locate } from "./paths.ts";
import { allowsUrl, couldMatchText, matchesName, matchesText } from "./patterns.ts";
import type { Scene } from "./platform.ts";
import type { Action, Verdict } from "./policy.ts";
import { allowsCommand } from "./shell/forms.ts";

/** Each list holds alternatives. */
export interface Rule {
  readonly tools: readonly string[];
  readonly args: Readonly<Record<string, readonly string[]>>;
  readonly action: Action;
  readonly reason: string | undefined;
  readonly endTurn?: boolean | undefined;
  /** Its file and line. */
  readonly origin: string;
}

export interface Rules {
  readonly default: Action | undefined;
  readonly rules: readonly Rule[];
}

/** An act, narrowed to one command of its line if it has one. */
export interface Step extends Act {
  readonly command?: { readonly key: string } & Command;
}

type Match = "yes" | "maybe" | "no";

/** A restriction on reading or writing a path also holds for the other tools that would do it. */
const IMPLIED: ReadonlyMap<string, string> = new Map([
  ["grep", "read"],
  ["ls", "read"],
  ["delete", "write"],
]);
const STRICTNESS = { allow: 0, ask: 2, deny: 4 };

/** Of opinions that are equally strict, it gives the first that has a reason. */
export function strictest(opinions: readonly (Verdict | undefined)[]): Verdict | undefined {
  const given = opinions.filter((opinion) => opinion !== undefined);
  const rank = ({ action, endTurn, reason }: Verdict): number =>
    STRICTNESS[action] + (action === "deny" && endTurn ? 2 : 0) + (reason ? 1 : 0);
  return given.toSorted((one, other) => rank(other) - rank(one))[0];
}

/** The workspace in `context` has its links resolved. */
export function opinionOf(source: Rules, step: Step, context: Scene): Verdict | undefined {
  const matched: Verdict[] = [];
  let doubt: Verdict | undefined;
  for (const rule of source.rules) {
    if (rule.action === "allow") {
      if (allows(rule, step, context)) matched.push({ action: "allow" });
      continue;
    }
    const match = restricts(rule, step, context);
    if (match === "yes") matched.push(verdictOf(rule));
    if (match === "maybe") {
      const reason = `A rule may apply, and that cannot be told beforehand. ${rule.reason ?? ""}`;
      doubt ??= { action: "ask", reason: reason.trim() };
    }
  }
  const fallback = step.command?.onlySteers ? undefined : source.default;
  return strictest([strictest(matched) ?? (fallback && { action: fallback }), doubt]);
}

/** The rules that would restrict an act if its `path` were another, each with a test for such paths. */
export function pathRestrictions(source: Rules, act: Act, context: Scene): { test: PathTest; verdict: Verdict }[] {
  const { workspace = "/", platform } = context;
  return source.rules.flatMap((rule) => {
    const key = Object.keys(rule.args).find((name) => sameKey(name, "path")) ?? "path";
    const { [key]: patterns, ...args } = rule.args;
    if (rule.action === "allow" || !patterns || restricts({ ...rule, args }, act, context) === "no") return [];
    const test = anyOf(patterns.map((pattern) => restrictedPaths(pattern, workspace, platform)));
    return [{ test, verdict: verdictOf(rule) }];
  });
}

function verdictOf({ action, reason, endTurn }: Rule): Verdict {
  return { action, reason, endTurn };
}

function allows({ tools, args }: Rule, step: Step, { workspace = "/", home, platform }: Scene): boolean {
  function accepts(key: string, patterns: readonly string[], value: string): boolean {
    if (isPathKey(key)) {
      const tests = patterns.map((pattern) => allowedPaths(pattern, workspace, platform));
      const { real } = step.place ?? locate(value, workspace, home, platform);
      return !step.guessed && real.every((path) => tests.some((test) => test(path)));
    }
    const url = key === "url" && URL.parse(value);
    return patterns.some((pattern) => (url ? allowsUrl(pattern, url) : matchesText(pattern, value)));
  }

  return (
    tools.some((tool) => matchesName(tool, step.tool)) &&
    Object.entries(args).every(([key, patterns]) => {
      const { command } = step;
      if (command?.key === key) return command.plain.some((form) => patterns.some((one) => allowsCommand(one, form)));
      const values = step.commands?.has(key) || isLost(step, key) ? [] : valuesOf(step, key);
      return values.length > 0 && values.every((value) => accepts(key, patterns, value));
    })
  );
}

function restricts({ tools, args }: Rule, step: Step, context: Scene): Match {
  const implied = step.place && Object.keys(args).every(isPathKey) && IMPLIED.get(step.tool);
  if (!tools.some((tool) => matchesName(tool, step.tool) || (implied && matchesName(tool, implied)))) return "no";
  const matches = Object.entries(args).map(([key, patterns]) => restrictsArgument(key, patterns, step, context));
  return matches.includes("no") ? "no" : matches.includes("maybe") ? "maybe" : "yes";
}

function restrictsArgument(name: string, patterns: readonly string[], step: Step, context: Scene): Match {
  const key = Object.keys(step.args).find((own) => own !== name && !(name in step.args) && sameKey(own, name)) ?? name;
  if (step.command?.key === key) {
    const { disguised, starts, anyCase } = step.command;
    const fold = (texts: readonly string[]): readonly string[] => (anyCase ? texts.map(folded) : texts);
    // One of the forms has the program's name in lower case.
    const lowered = patterns.map((pattern) => pattern.replace(/^\S+/, (program) => program.toLowerCase()));
    if (anyMatch(fold([...patterns, ...lowered]), fold(disguised))) return "yes";
    return patterns.some((pattern) => starts.some((start) => couldMatchText(pattern, start))) ? "maybe" : "no";
  }
  const values = valuesOf(step, key);
  if (!isPathKey(key)) return anyMatch(patterns, key === "url" ? values.flatMap(urlSpellings) : values) ? "yes" : "no";

  const { workspace, home, platform } = context;
  if (workspace === undefined) {
    const test = anyOf(patterns.map(restrictedClientPaths));
    return values.flatMap(clientPaths).some((path) => test(path)) ? "yes" : "no";
  }
  const test = anyOf(patterns.map((pattern) => restrictedPaths(pattern, workspace, platform)));
  const places =
    step.place && key === "path" ? [step.place] : values.map((value) => locate(value, workspace, home, platform));
  if (places.some(({ written, real }) => [written, ...real].some((path) => test(path)))) return "yes";
  return isLost(step, key) ? "maybe" : "no";
}

/** An argument's values. A command's `cwd` is where the line's `cd`s have led, if that is known. */
function valuesOf({ args, command }: Step, key: string): readonly string[] {
  return key === "cwd" && command?.cwd && command.cwd !== "unknown" ? command.cwd : textsOf(args[key]);
}

function isLost({ command }: Step, key: string): boolean {
  return key === "cwd" && command?.cwd === "unknown";
}

function sameKey(one: string, other: string): boolean {
  const fold = (key: string): string => key.toLowerCase().replaceAll("_", "");
  return fold(one) === fold(other);
}

function anyMatch(patterns: readonly string[], texts: readonly string[]): boolean {
  return patterns.some((pattern) => texts.some((text) => matchesText(pattern, text)));
}

function textsOf(value: Json | undefined): string[] {
  if (value === undefined) return [];
  return [value].flat().map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
}

function urlSpellings(text: string): string[] {
  const url = URL.parse(text);
  return url
    ? [text, url.href, `${url.protocol}//${url.hostname.replace(/\.$/, "")}${url.pathname}${url.search}`]
    : [text];
}
