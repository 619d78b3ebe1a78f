// How a model's name is written, and which entry of a catalog it means.
import type { Model, ModelChoice, VariantRequest } from "../core/backend.ts";
import { invalidField } from "../core/error.ts";
import { formatParameters, tokensIn } from "../core/variants.ts";

/** As Anthropic and OpenAI date their models: `-20251001` and `-2025-10-01`. */
const DATE_SUFFIX = /-20\d\d-?\d\d-?\d\d$/;

export interface ParsedName extends Pick<VariantRequest, "parameters" | "contextTokens"> {
  readonly name: string;
}

/** Reads `name[key=value,…]`. A bare size, as in `name[1m]`, asks for a context, and may follow other brackets. */
export function parseName(requested: string): ParsedName {
  const [, name = requested, list = ""] = /^([^[]*)\[(.*)\]$/.exec(requested.trim()) ?? [];
  const items = list.split(/,|\]\[/).flatMap((item) => item.trim() || []);
  return {
    name: name.trim(),
    parameters: Object.fromEntries(items.filter((item) => tokensIn(item) === undefined).map(parseSetting)),
    contextTokens: items.map(tokensIn).find((tokens) => tokens !== undefined),
  };
}

function parseSetting(setting: string): [key: string, value: string] {
  const [key, value, ...rest] = setting.split("=").map((side) => side.trim());
  if (!key || !value || rest.length > 0) throw invalidField("model", `"${setting}" should be key=value`);
  return [key, value];
}

/**
 * The same text for the same model and parameters of the user's, however they were spelled. It leaves out what a
 * request's thinking and effort chose, since clients change those in mid-turn.
 */
export function nameOfChoice({ model, parameters: { context }, request }: ModelChoice): string {
  const bySize = request.contextTokens !== undefined && context !== undefined;
  const settings = formatParameters(bySize ? { ...request.parameters, context } : request.parameters);
  return settings ? `${model.id}[${settings}]` : model.id;
}

export function undated(name: string): string {
  return name.replace(DATE_SUFFIX, "");
}

export function namesOf(model: Model): readonly string[] {
  return [model.id, ...model.aliases];
}

/** A catalog in which each name, in any letter case, means one model. */
export class ModelIndex {
  /** An id beats an alias, and a shared alias is left only to the newest model that has it. */
  readonly models: readonly Model[];
  readonly #byName: ReadonlyMap<string, Model>;

  constructor(listed: readonly Model[]) {
    const owners = new Map<string, Model>();
    for (const model of listed.toSorted(byAge))
      for (const alias of model.aliases) owners.set(alias.toLowerCase(), model);
    for (const { id } of listed) owners.delete(id.toLowerCase());
    this.models = listed.map((model) => ({
      ...model,
      aliases: model.aliases.filter((alias) => owners.get(alias.toLowerCase()) === model),
    }));
    this.#byName = new Map(this.models.flatMap((model) => namesOf(model).map((name) => [name.toLowerCase(), model])));
  }

  /** A name that is not listed may still be a listed one with a date after it. */
  find(name: string): Model | undefined {
    return this.#byName.get(name.toLowerCase()) ?? this.#byName.get(undated(name).toLowerCase());
  }
}

/** Oldest first, by the numbers in their ids. Within a version the plainest id is last: `x-5` follows `x-5-mini`. */
function byAge({ id: a }: Model, { id: b }: Model): number {
  // Padded, so that they sort as text: a collator would cost every gateway megabytes of locale data.
  const version = (id: string): string => (undated(id).match(/\d+/g) ?? []).map((n) => n.padStart(9, "0")).join();
  const order = (x: string, y: string): number => Number(x > y) - Number(x < y);
  return order(version(a), version(b)) || b.length - a.length || order(a, b);
}
