import { Code, ConnectError } from "@connectrpc/connect";

type Values = Readonly<Record<string, string>>;

interface Setting {
  readonly id: string;
  readonly value: string;
}

/** An item of `GET /v1/models`. */
export interface CatalogModel {
  readonly id: string;
  readonly displayName: string;
  readonly aliases?: readonly string[];
  readonly parameters?: readonly { readonly id: string; readonly values: readonly { readonly value: string }[] }[];
  readonly variants?: readonly {
    readonly params: readonly Setting[];
    readonly displayName: string;
    readonly isDefault?: boolean;
    readonly isMaxMode?: boolean;
  }[];
}

const thinking = ["false", "true"];
const context = ["200k", "1m"];
const effort = ["low", "medium", "high", "max"];

/** The models that are not named `sim-…` have the shapes that are reported of Cursor's own. */
export const DEFAULT_CATALOG: readonly CatalogModel[] = [
  { id: "default", displayName: "Auto (simulated)", aliases: ["auto"] },
  { id: "sim-plain", displayName: "Simulated Plain" },
  parameterised("sim-thinker", "Simulated Thinker", { reasoning: ["low", "medium", "high"], fast: ["true", "false"] }),
  parameterised("sim-effort", "Simulated Effort", { effort: ["low", "high", "max"], context }),
  parameterised(
    "sim-sparse",
    "Simulated Sparse",
    { thinking, context: ["300k", "1m"], effort, fast: ["false", "true"] },
    {
      defaults: { thinking: "true", context: "1m", effort: "high" },
      lacks: [
        { thinking: "false", effort: "max" },
        { context: "1m", fast: "true" },
      ],
    },
  ),
  parameterised(
    "auto-smart",
    "Smart Auto (simulated)",
    { optimize_for: ["intelligence", "balanced", "cost"] },
    { defaults: { optimize_for: "balanced" } },
  ),
  parameterised(
    "claude-haiku-4-5",
    "Haiku 4.5 (simulated)",
    { thinking },
    { aliases: ["haiku", "haiku-4.5"], defaults: { thinking: "true" } },
  ),
  // The newer of two that share an alias comes last here, and first below: the live order is unknown.
  parameterised(
    "claude-opus-4-5",
    "Opus 4.5 (simulated)",
    { thinking },
    { aliases: ["opus"], defaults: { thinking: "true" } },
  ),
  parameterised(
    "claude-opus-4-6",
    "Opus 4.6 (simulated)",
    { thinking, context, effort },
    { aliases: ["opus"], defaults: { thinking: "true", context: "1m", effort: "high" } },
  ),
  parameterised(
    "claude-sonnet-4-6",
    "Sonnet 4.6 (simulated)",
    { thinking, context, effort },
    { aliases: ["sonnet", "sonnet-latest"], defaults: { thinking: "true", context: "1m", effort: "medium" } },
  ),
  parameterised("claude-sonnet-4", "Sonnet 4 (simulated)", { thinking, context: ["200k"] }, { aliases: ["sonnet"] }),
];

/** The parameters that a run has: one that was left out takes its first value. Throws if they are no listed variant. */
export function variantOf({ parameters = [], variants = [] }: CatalogModel, sent: Values): Values {
  const values = { ...Object.fromEntries(parameters.map(({ id, values }) => [id, values[0]?.value ?? ""])), ...sent };
  const isListed = variants.some(({ params }) => params.length === Object.keys(values).length && has(params, values));
  if ((variants.length > 0 && !isListed) || ("optimize_for" in values && !sent.optimize_for)) {
    throw new ConnectError("Invalid parameters for registry model", Code.InvalidArgument);
  }
  return values;
}

interface Shape {
  readonly aliases?: readonly string[];
  /** Where the default variant differs from the first. */
  readonly defaults?: Values;
  /** Values that no variant has together. */
  readonly lacks?: readonly Values[];
}

/** Has a variant for each combination of values. A 1m context needs max mode. */
function parameterised(
  id: string,
  displayName: string,
  parameters: Record<string, readonly string[]>,
  { aliases = [], defaults = {}, lacks = [] }: Shape = {},
): CatalogModel {
  const entries = Object.entries(parameters);
  const combinations = entries
    .reduce<Setting[][]>(
      (partial, [id, values]) => partial.flatMap((params) => values.map((value) => [...params, { id, value }])),
      [[]],
    )
    .filter((params) => !lacks.some((values) => has(params, values)));
  const byDefault = combinations.find((params) => has(params, defaults));
  return {
    id,
    displayName,
    aliases,
    parameters: entries.map(([id, values]) => ({ id, values: values.map((value) => ({ value })) })),
    variants: combinations.map((params) => ({
      params,
      displayName: `${displayName} (${params.map(({ value }) => value).join(", ")})`,
      isDefault: params === byDefault,
      isMaxMode: has(params, { context: "1m" }),
    })),
  };
}

function has(params: readonly Setting[], values: Values): boolean {
  return Object.entries(values).every(([id, value]) =>
    params.some((param) => param.id === id && param.value === value),
  );
}

/** The window that a run with these parameters reports. */
export function windowOf({ context = "200k" }: Values): number {
  return Number.parseFloat(context) * (context.endsWith("m") ? 1e6 : 1e3);
}
