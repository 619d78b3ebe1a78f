import { distance } from "fastest-levenshtein";
import { LRUCache } from "lru-cache";
import { commandLine } from "../core/advice.ts";
import { withRetries } from "../core/async/retry.ts";
import type { Backend, Model, ModelChoice, ThinkingRequest } from "../core/backend.ts";
import { CaretgateError, type ErrorLog, logIfBug } from "../core/error.ts";
import type { ContextWindow } from "../core/turn/driver.ts";
import { chooseVariant, tokensIn } from "../core/variants.ts";
import { ModelIndex, nameOfChoice, namesOf, type ParsedName, parseName, undated } from "./model-names.ts";
import { ModelWindow, type ReportedWindows } from "./model-window.ts";

export interface CatalogSettings {
  /** Names of the user's own, each for a model that may carry parameters. */
  readonly aliases: Readonly<Record<string, string>>;
  /** Serves requests for names that are not known. */
  readonly fallback?: string | undefined;
  readonly contextWindows: Readonly<Record<string, number>>;
}

export interface ListedModel extends Model {
  /** That of the variant which its name gets. */
  readonly contextWindow: number;
}

const REFRESH_MS = 5 * 60_000;
const SUGGESTIONS = 3;

/** Turns the model names that clients send into entries of the backend's catalog. */
export class Catalog {
  readonly #aliases: ReadonlyMap<string, ParsedName>;
  readonly #fallback: ParsedName | undefined;
  /** A model may be used only if each of these lists names it. */
  #allowed: readonly (readonly ParsedName[])[] = [];
  readonly #copy: () => Catalog;
  readonly #configuredWindows: ReadonlyMap<string, number>;
  readonly #reportedWindows: ReportedWindows;
  /** Once there is a catalog, requests never wait for a newer one, nor fail with it. */
  #cache: LRUCache<"models", ModelIndex>;

  constructor(backend: Backend, settings: CatalogSettings, reportedWindows: ReportedWindows, log?: ErrorLog) {
    this.#reportedWindows = reportedWindows;
    this.#aliases = new Map(Array.from(byLowerCase(settings.aliases), ([alias, target]) => [alias, parseName(target)]));
    this.#fallback = settings.fallback === undefined ? undefined : parseName(settings.fallback);
    this.#copy = () => new Catalog(backend, settings, reportedWindows, log);
    this.#configuredWindows = byLowerCase(settings.contextWindows);
    this.#cache = new LRUCache({
      max: 1,
      ttl: REFRESH_MS,
      // Otherwise each request would set a timer, to save reading the clock.
      ttlResolution: 0,
      allowStale: true,
      noDeleteOnStaleGet: true,
      noDeleteOnFetchRejection: true,
      fetchMethod: () => fetchModels(backend, log),
    });
  }

  /** The same catalog, in which only the named models may be used. Without names it is this one. */
  limitedTo(names: readonly string[] | undefined): Catalog {
    if (!names) return this;
    const limited = this.#copy();
    limited.#allowed = [...this.#allowed, names.map(parseName)];
    limited.#cache = this.#cache;
    return limited;
  }

  /** The backend's models, each with the aliases that lead to it: its own and the configured ones. */
  async list(): Promise<readonly ListedModel[]> {
    const index = await this.#cache.forceFetch("models");
    const configured = Map.groupBy(this.#aliases, ([, target]) => index.find(target.name));
    return index.models
      .filter((model) => this.#allows(index, model))
      .map((model) => {
        const own = model.aliases.filter((alias) => !this.#aliases.has(alias.toLowerCase()));
        const aliases = [...own, ...(configured.get(model) ?? []).map(([alias]) => alias)];
        return { ...this.#listed(model, { name: model.id, parameters: {} }), aliases };
      });
  }

  /** The model that any spelling of a name means, with the window of the variant that it gets. It has no fallback. */
  async describe(requested: string): Promise<ListedModel> {
    const index = await this.#cache.forceFetch("models");
    const asked = this.#expand(index, parseName(requested));
    const model = index.find(asked.name);
    if (!model || !this.#allows(index, model)) throw this.#unknown(index, asked.name);
    return this.#listed(model, asked);
  }

  async choose(requested: string, { thinking, effort }: ThinkingRequest = {}): Promise<ModelChoice> {
    const index = await this.#cache.forceFetch("models");
    let asked = this.#expand(index, parseName(requested));
    if (this.#fallback && !index.find(asked.name)) {
      asked = this.#expand(index, {
        ...this.#fallback,
        contextTokens: asked.contextTokens ?? this.#fallback.contextTokens,
      });
    }
    const { name, parameters, contextTokens } = asked;
    const model = index.find(name);
    if (!model) throw this.#unknown(index, name);
    if (!this.#allows(index, model)) {
      const names = this.#allowed.find((list) => !this.#names(index, list, model)) ?? [];
      const listed = names.map((allowed) => this.#expand(index, allowed).name).join(", ");
      throw new CaretgateError("forbidden", `You may use only these models: ${listed}.`, { field: "model" });
    }
    const request = { parameters, contextTokens, thinking, effort };
    return { model, parameters: chooseVariant(model, request), request };
  }

  windowOf(choice: ModelChoice): ContextWindow {
    const { model, parameters } = choice;
    const configured = namesOf(model)
      .map((name) => this.#configuredWindows.get(name.toLowerCase()))
      .find((size) => size !== undefined);
    const stated = tokensIn(parameters.context);
    // 0.1.0 stored reports under `nameOfChoice` whichever context the run had, so those with a context are kept apart.
    const key = stated === undefined ? nameOfChoice(choice) : `${model.id} at ${parameters.context}`;
    return new ModelWindow(this.#reportedWindows, key, configured, stated);
  }

  #listed(model: Model, request: ParsedName): ListedModel {
    const choice = { model, parameters: chooseVariant(model, request), request };
    return { ...model, contextWindow: this.windowOf(choice).size };
  }

  #allows(index: ModelIndex, model: Model): boolean {
    return this.#allowed.every((list) => this.#names(index, list, model));
  }

  #names(index: ModelIndex, list: readonly ParsedName[], model: Model): boolean {
    return list.some((allowed) => index.find(this.#expand(index, allowed).name) === model);
  }

  /** Follows a configured alias. A name with a date follows the alias without it, unless it is itself a model's id. */
  #expand(index: ModelIndex, asked: ParsedName): ParsedName {
    const name = asked.name.toLowerCase();
    const isId = index.find(name)?.id.toLowerCase() === name;
    const target = this.#aliases.get(name) ?? (isId ? undefined : this.#aliases.get(undated(name)));
    if (target === undefined) return asked;
    return {
      name: target.name,
      parameters: { ...target.parameters, ...asked.parameters },
      contextTokens: asked.contextTokens ?? target.contextTokens,
    };
  }

  #unknown(index: ModelIndex, name: string): CaretgateError {
    const usable = index.models.filter((model) => this.#allows(index, model));
    const near = [...usable.flatMap(namesOf), ...this.#aliases.keys()]
      .map((known) => ({ known, distance: distance(known.toLowerCase(), name.toLowerCase()) }))
      .sort((a, b) => a.distance - b.distance)
      .slice(0, SUGGESTIONS)
      .map(({ known }) => known);
    const message = `There is no model "${name}". The nearest are ${near.join(", ")}; \`${commandLine("models")}\` lists them all.`;
    return new CaretgateError("model_not_found", message, { field: "model" });
  }
}

/** Logs a bug itself, since nobody waits for a fetch in the background. */
async function fetchModels(backend: Backend, log: ErrorLog | undefined): Promise<ModelIndex> {
  const outcome = await withRetries(
    () => backend.models().catch(CaretgateError.from),
    (models) => models instanceof CaretgateError && models.code === "unavailable",
  );
  if (outcome instanceof CaretgateError) throw logIfBug(log, outcome, "the models could not be fetched");
  return new ModelIndex(outcome);
}

function byLowerCase<T>(record: Readonly<Record<string, T>>): Map<string, T> {
  return new Map(Object.entries(record).map(([key, value]) => [key.toLowerCase(), value]));
}
