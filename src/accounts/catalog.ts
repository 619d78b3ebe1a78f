import { distance } from "fastest-levenshtein";
import { LRUCache } from "lru-cache";
import { withRetries } from "../core/async/retry.ts";
import type { Backend, Model, ModelChoice } from "../core/backend.ts";
import { CaretgateError, type ErrorLog, invalidField, logIfBug } from "../core/error.ts";
import type { ContextWindow } from "../core/turn/driver.ts";

export interface CatalogSettings {
  /** Names of the user's own, each for a model that may carry parameters. */
  readonly aliases: Readonly<Record<string, string>>;
  /** Serves requests for names that are not known. */
  readonly fallback?: string | undefined;
  readonly contextWindows: Readonly<Record<string, number>>;
  /** The names of the only models that may be used. */
  readonly allowed?: readonly string[] | undefined;
}

/** The context window that upstream last reported for each model. */
export interface ReportedWindows {
  get(model: string): number | undefined;
  set(model: string, size: number): void;
}

export interface ListedModel extends Model {
  readonly contextWindow: number;
}

const DEFAULT_WINDOW = 200_000;
const LARGEST_WINDOW = 1_050_000;
const REFRESH_MS = 5 * 60_000;
const SUGGESTIONS = 3;

/** Turns the model names that clients send into entries of the backend's catalog. */
export class Catalog {
  readonly #aliases: ReadonlyMap<string, ParsedName>;
  readonly #fallback: ParsedName | undefined;
  readonly #allowed: readonly string[] | undefined;
  readonly #configuredWindows: ReadonlyMap<string, number>;
  readonly #reportedWindows: ReportedWindows;
  /** Once there is a catalog, requests never wait for a newer one, nor fail with it. */
  readonly #cache: LRUCache<"models", readonly Model[]>;

  constructor(backend: Backend, settings: CatalogSettings, reportedWindows: ReportedWindows, log?: ErrorLog) {
    this.#reportedWindows = reportedWindows;
    this.#aliases = new Map(Array.from(byLowerCase(settings.aliases), ([alias, target]) => [alias, parse(target)]));
    this.#fallback = settings.fallback === undefined ? undefined : this.#expand(settings.fallback);
    this.#allowed = settings.allowed?.map((name) => this.#expand(name).name);
    this.#configuredWindows = byLowerCase(settings.contextWindows);
    this.#cache = new LRUCache({
      max: 1,
      ttl: REFRESH_MS,
      allowStale: true,
      noDeleteOnStaleGet: true,
      noDeleteOnFetchRejection: true,
      fetchMethod: () => fetchModels(backend, log),
    });
  }

  /** The backend's models. Each has the configured aliases that lead to it beside its own. */
  async list(): Promise<readonly ListedModel[]> {
    const models = await this.#cache.forceFetch("models");
    return models
      .filter((model) => this.#allows(models, model))
      .map((model) => {
        const configured = [...this.#aliases].filter(([, target]) => find(models, target.name) === model);
        return {
          ...model,
          aliases: [...new Set([...model.aliases, ...configured.map(([alias]) => alias)])],
          contextWindow: this.windowOf({ model, parameters: {} }).size,
        };
      });
  }

  async choose(requested: string, effort?: string): Promise<ModelChoice> {
    const models = await this.#cache.forceFetch("models");
    const asked = this.#expand(requested);
    const { name, parameters } = find(models, asked.name) ? asked : (this.#fallback ?? asked);
    const model = find(models, name);
    if (!model) throw this.#unknown(models, name);
    if (!this.#allows(models, model)) {
      throw new CaretgateError("forbidden", `You may use only these models: ${this.#allowed?.join(", ")}.`, {
        field: "model",
      });
    }
    return { model, parameters: checkParameters(model, parameters), effort };
  }

  /** The catalog gives no context window, so one is known only if it is configured or a run has reported it. */
  windowOf(choice: ModelChoice): ContextWindow {
    const key = nameOfChoice(choice);
    const reported = this.#reportedWindows;
    const configured = namesOf(choice.model)
      .map((name) => this.#configuredWindows.get(name.toLowerCase()))
      .find((size) => size !== undefined);
    return {
      get limit() {
        return configured ?? reported.get(key) ?? LARGEST_WINDOW;
      },
      get size() {
        return configured ?? reported.get(key) ?? DEFAULT_WINDOW;
      },
      report: (size) => reported.set(key, size),
    };
  }

  #allows(models: readonly Model[], model: Model): boolean {
    return this.#allowed?.some((name) => find(models, name) === model) ?? true;
  }

  #expand(requested: string): ParsedName {
    const asked = parse(requested);
    const target = this.#aliases.get(asked.name.toLowerCase());
    if (target === undefined) return asked;
    return { name: target.name, parameters: new Map([...target.parameters, ...asked.parameters]) };
  }

  #unknown(models: readonly Model[], name: string): CaretgateError {
    const near = [...models.flatMap(namesOf), ...this.#aliases.keys()]
      .map((known) => ({ known, distance: distance(known.toLowerCase(), name.toLowerCase()) }))
      .sort((a, b) => a.distance - b.distance)
      .slice(0, SUGGESTIONS)
      .map(({ known }) => known);
    const message = `There is no model "${name}". The nearest are ${near.join(", ")}; \`caretgate models\` lists them all.`;
    return new CaretgateError("model_not_found", message, { field: "model" });
  }
}

/** The same text for the same model and parameters, however they were spelled. */
export function nameOfChoice({ model, parameters }: ModelChoice): string {
  const settings = Object.entries(parameters).map(([key, value]) => `${key}=${value}`);
  return settings.length > 0 ? `${model.id}[${settings.sort().join(",")}]` : model.id;
}

/** Logs a bug itself, since nobody waits for a fetch in the background. */
async function fetchModels(backend: Backend, log: ErrorLog | undefined): Promise<readonly Model[]> {
  const outcome = await withRetries(
    () => backend.models().catch(CaretgateError.from),
    (models) => models instanceof CaretgateError && models.code === "unavailable",
  );
  if (outcome instanceof CaretgateError) throw logIfBug(log, outcome, "the models could not be fetched");
  return outcome;
}

interface ParsedName {
  readonly name: string;
  readonly parameters: ReadonlyMap<string, string>;
}

function parse(requested: string): ParsedName {
  const [, name = requested, list = ""] = /^([^[]*)\[(.*)\]$/.exec(requested.trim()) ?? [];
  const settings = list.split(",").filter((setting) => setting.trim());
  return { name: name.trim(), parameters: new Map(settings.map(parseSetting)) };
}

function parseSetting(setting: string): [key: string, value: string] {
  const [key, value, ...rest] = setting.split("=").map((side) => side.trim());
  if (!key || !value || rest.length > 0) throw invalidField("model", `"${setting}" should be key=value`);
  return [key, value];
}

function checkParameters(model: Model, parameters: ReadonlyMap<string, string>): Record<string, string> {
  for (const [key, value] of parameters) {
    const values = model.parameters.find(({ id }) => id === key)?.values;
    if (!values) {
      const known = model.parameters.map(({ id }) => id).join(", ") || "none";
      throw invalidField("model", `${model.id} has no parameter "${key}" (it has: ${known})`);
    }
    if (!values.includes(value)) throw invalidField("model", `${key} must be one of ${values.join(", ")}`);
  }
  return Object.fromEntries(parameters);
}

function find(models: readonly Model[], name: string): Model | undefined {
  const matches = (known: string): boolean => known.toLowerCase() === name.toLowerCase();
  return models.find(({ id }) => matches(id)) ?? models.find(({ aliases }) => aliases.some(matches));
}

function namesOf(model: Model): readonly string[] {
  return [model.id, ...model.aliases];
}

function byLowerCase<T>(record: Readonly<Record<string, T>>): Map<string, T> {
  return new Map(Object.entries(record).map(([key, value]) => [key.toLowerCase(), value]));
}
