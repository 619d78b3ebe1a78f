import type { Model, ParameterValues } from "../../core/backend.ts";

interface Setting {
  readonly id: string;
  readonly value: string;
}

/** An item of Cursor's `GET /v1/models`. */
interface CatalogItem {
  readonly id: string;
  readonly displayName?: string | null | undefined;
  readonly aliases?: readonly string[];
  readonly parameters?: readonly { readonly id: string; readonly values: readonly { readonly value: string }[] }[];
  readonly variants?: readonly {
    readonly params: readonly Setting[];
    readonly isDefault?: boolean | null | undefined;
  }[];
}

/** Without a default variant, each parameter's default is its first value, as it is for Cursor. */
export function toModel({ id, displayName, aliases = [], parameters = [], variants = [] }: CatalogItem): Model {
  const firstValues = parameters.flatMap(({ id, values: [first] }) => (first ? [{ id, value: first.value }] : []));
  return {
    id,
    displayName: displayName || id,
    aliases,
    parameters: parameters.map(({ id, values }) => ({ id, values: values.map(({ value }) => value) })),
    variants: variants.map(({ params }) => toValues(params)),
    defaults: toValues(variants.find(({ isDefault }) => isDefault)?.params ?? firstValues),
  };
}

/** Makes sure that one entry answers to `auto`: Cursor's own `default` if it is listed, and otherwise the first. */
export function withAuto(models: readonly Model[]): readonly Model[] {
  if (models.some(({ id, aliases }) => id === "auto" || aliases.includes("auto"))) return models;
  const chosen = models.find(({ id }) => id === "default") ?? models[0];
  return models.map((model) => (model === chosen ? { ...model, aliases: [...model.aliases, "auto"] } : model));
}

/** Parameters in the form in which Cursor takes them. */
export function toSettings(parameters: ParameterValues): Setting[] {
  return Object.entries(parameters).map(([id, value]) => ({ id, value }));
}

function toValues(settings: readonly Setting[]): ParameterValues {
  return Object.fromEntries(settings.map(({ id, value }) => [id, value]));
}
