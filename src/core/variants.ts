// Resolves what a request asks of a model into the parameters that are sent with it.
import type { Model, ParameterValues, VariantRequest } from "./backend.ts";
import { invalidField } from "./error.ts";

const EFFORT_PARAMETERS = ["effort", "reasoning", "reasoning_effort"];
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
/** The values of `thinking` that serve each request for it, best first. */
const THINKING = { on: ["true", "adaptive"], adaptive: ["adaptive", "true"], off: ["false"] };

/** What one parameter should be. The value of least cost is best, and one of infinite cost is no use. */
interface Preference {
  readonly id: string;
  cost(value: string): number;
}

/**
 * The listed variant that is nearest to a request. Only the user's own `parameters` can be refused. For a model that
 * lists no variants, each parameter is chosen alone, and one that has no default and is not asked for is left out.
 */
export function chooseVariant(model: Model, request: VariantRequest): ParameterValues {
  checkParameters(model, request.parameters);
  const preferences = preferencesOf(model, request);
  if (model.variants.length > 0) return nearest(variantsWith(model, request.parameters), preferences);
  const chosen = model.parameters.map(({ id, values }) =>
    nearest([{}, ...values.map((value) => ({ [id]: value }))], preferences),
  );
  return Object.assign({}, ...chosen, request.parameters);
}

/** The levels of effort that a model has, lowest first, by the names that clients use. */
export function effortsOf({ parameters }: Pick<Model, "parameters">): string[] {
  const [parameter] = EFFORT_PARAMETERS.flatMap((name) => parameters.filter(({ id }) => id === name));
  return EFFORTS.filter((_, level) => parameter?.values.some((value) => rank(value) === level));
}

/** The tokens in a value of `context`, such as `200k` or `1m`. */
export function tokensIn(context: string | undefined): number | undefined {
  const [, count, unit] = /^(\d+(?:\.\d+)?)([km])$/.exec(context?.toLowerCase() ?? "") ?? [];
  return unit ? Math.round(Number(count) * (unit === "m" ? 1e6 : 1e3)) : undefined;
}

/** `key=value,…`, as a model's name carries them. */
export function formatParameters(parameters: ParameterValues): string {
  return Object.entries(parameters)
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join(",");
}

/** Most important first. The larger context and `fast` cost more, so they come before the model's defaults. */
function preferencesOf(model: Model, { contextTokens, thinking, effort }: VariantRequest): Preference[] {
  const has = (id: string): boolean => model.parameters.some((parameter) => parameter.id === id);
  const effortId = EFFORT_PARAMETERS.find(has) ?? "effort";
  const contextNear = (tokens: number): Preference => ({
    id: "context",
    cost: (value) => Math.abs((tokensIn(value) ?? Infinity) - tokens),
  });
  // A model that has no switch for thinking has its lowest effort instead.
  const wantedEffort = effort ?? (thinking === "off" && !has("thinking") ? "none" : undefined);
  const defaults = Object.entries(model.defaults).map(([id, value]) =>
    id === effortId ? effortNear(id, value) : oneOf(id, [value]),
  );
  const thinksByEffort = thinking !== undefined && thinking !== "off" && model.defaults[effortId] === "none";
  return [
    ...(contextTokens === undefined ? [] : [contextNear(contextTokens)]),
    ...(thinking === undefined ? [] : [oneOf("thinking", THINKING[thinking])]),
    ...(wantedEffort === undefined ? [] : [effortNear(effortId, wantedEffort)]),
    ...(thinksByEffort ? [effortNear(effortId, "medium")] : []),
    oneOf("fast", ["false"]),
    contextNear(0),
    ...defaults,
  ];
}

/** Each preference keeps the candidates that suit it best. The first of those that remain is chosen. */
function nearest(candidates: readonly ParameterValues[], preferences: readonly Preference[]): ParameterValues {
  let remaining = candidates;
  for (const { id, cost } of preferences) {
    if (remaining.length === 1) break;
    const costs = remaining.map(({ [id]: value }) => (value === undefined ? Infinity : cost(value)));
    const least = Math.min(...costs);
    remaining = remaining.filter((_, index) => costs[index] === least);
  }
  return remaining[0] ?? {};
}

function oneOf(id: string, values: readonly string[]): Preference {
  return { id, cost: (value) => (values.includes(value) ? values.indexOf(value) : Infinity) };
}

/** A tie goes to the lower effort, unless that would switch thinking off. */
function effortNear(id: string, effort: string): Preference {
  const wanted = rank(effort);
  return {
    id,
    cost(value) {
      if (value === effort) return -1;
      const offered = rank(value);
      if (wanted < 0 || offered < 0) return Infinity;
      return Math.abs(offered - wanted) + (offered === 0 ? 0.5 : 0) + (offered > wanted ? 0.25 : 0);
    },
  };
}

function rank(effort: string): number {
  return EFFORTS.indexOf(effort.toLowerCase().replace(/^extra[-_ ]?high$/, "xhigh"));
}

function checkParameters(model: Model, parameters: ParameterValues): void {
  for (const [key, value] of Object.entries(parameters)) {
    const values = model.parameters.find(({ id }) => id === key)?.values;
    if (!values) {
      const known = model.parameters.map(({ id }) => id).join(", ") || "none";
      throw invalidField("model", `${model.id} has no parameter "${key}" (it has: ${known})`);
    }
    if (!values.includes(value)) throw invalidField("model", `${key} must be one of ${values.join(", ")}`);
  }
}

function variantsWith({ id, variants }: Model, parameters: ParameterValues): readonly ParameterValues[] {
  const keys = Object.keys(parameters);
  const fitting = variants.filter((variant) => keys.every((key) => variant[key] === parameters[key]));
  if (fitting.length > 0) return fitting;
  const choices = variants.map(
    (variant) =>
      `[${formatParameters(Object.fromEntries(Object.entries(variant).filter(([key]) => keys.includes(key))))}]`,
  );
  const listed = [...new Set(choices)].join(", ");
  throw invalidField("model", `${id} has no variant with ${formatParameters(parameters)}. The choices are ${listed}`);
}

/** A model's fast variant has a price of its own. */
export function isFast({ parameters }: { readonly parameters: ParameterValues }): boolean {
  return parameters.fast === "true";
}
