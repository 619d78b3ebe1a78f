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

export const DEFAULT_CATALOG: readonly CatalogModel[] = [
  { id: "default", displayName: "Auto (simulated)", aliases: ["auto"] },
  { id: "sim-plain", displayName: "Simulated Plain" },
  parameterised("sim-thinker", "Simulated Thinker", { reasoning: ["low", "medium", "high"], fast: ["true", "false"] }),
  parameterised("sim-effort", "Simulated Effort", { effort: ["low", "high", "max"], context: ["200k", "1m"] }),
];

/** Has a variant for each combination of values. The first is the default, and a 1m context needs max mode. */
function parameterised(id: string, displayName: string, parameters: Record<string, readonly string[]>): CatalogModel {
  const entries = Object.entries(parameters);
  const combinations = entries.reduce<Setting[][]>(
    (partial, [id, values]) => partial.flatMap((params) => values.map((value) => [...params, { id, value }])),
    [[]],
  );
  return {
    id,
    displayName,
    parameters: entries.map(([id, values]) => ({ id, values: values.map((value) => ({ value })) })),
    variants: combinations.map((params, index) => ({
      params,
      displayName: `${displayName} (${params.map(({ value }) => value).join(", ")})`,
      isDefault: index === 0,
      isMaxMode: params.some(({ value }) => value === "1m"),
    })),
  };
}
