// Decides what a client's picker offers.
import type { Model } from "../../core/backend.ts";
import { effortsOf, tokensIn } from "../../core/variants.ts";
import type { OfferedModel, Target } from "./client.ts";

/** The models that the user asked for, as they wrote them. */
export interface Wanted {
  readonly model: string;
  readonly smallModel?: string | undefined;
}

export type Description = Pick<Model, "displayName" | "parameters"> & { readonly contextWindow: number };

/** An account's models, as a running gateway or the catalog itself knows them. */
export interface ModelSource {
  /** Each model's id, and each alias that the user has defined. */
  names(): Promise<string[]>;
  /** The model that a name stands for, if it is one of Cursor's aliases. */
  idOf(alias: string): Promise<string | undefined>;
  /** Rejects if the name, or its `[parameters]`, cannot be used. */
  describe(name: string): Promise<Description>;
}

/** Offers each model, and again for each context that is larger than the one which its bare name gets. */
export async function targetOf(url: string, source: ModelSource, wanted: Wanted): Promise<Target> {
  const offer = async (name: string): Promise<OfferedModel> => offered(name, await source.describe(name));
  const model = await offer(await withId(wanted.model, source));
  const smallModel = wanted.smallModel === undefined ? model : await offer(await withId(wanted.smallModel, source));

  const withContexts = async (name: string): Promise<OfferedModel[]> => {
    const bare = await source.describe(name);
    const contexts = bare.parameters.find(({ id }) => id === "context")?.values ?? [];
    const larger = contexts.filter((context) => (tokensIn(context) ?? 0) > bare.contextWindow);
    // An alias may fix a parameter that rules a context out, and a configured window holds for them all.
    const variants = await Promise.allSettled(larger.map((context) => offer(`${name}[context=${context}]`)));
    const usable = variants.flatMap((variant) => (variant.status === "fulfilled" ? [variant.value] : []));
    return [offered(name, bare), ...usable.filter(({ contextWindow }) => contextWindow > bare.contextWindow)];
  };
  const names = (await source.names())
    // A hosted agent runs its own tools, so it cannot be a coding client's model.
    .filter((name) => !name.startsWith("agent/"))
    .map(nameOf);
  const all = [model, smallModel, ...(await Promise.all(names.map(withContexts))).flat()];
  const models = [...new Map(all.map((one) => [one.name, one])).values()];
  return { url, model, smallModel, models: withDistinctLabels(models) };
}

/** An alias would be in the picker beside its model, and Claude Code gives `haiku` and `opus` meanings of its own. */
async function withId(name: string, source: ModelSource): Promise<string> {
  const alias = name.replace(/\[.*/, "");
  const id = await source.idOf(alias.toLowerCase());
  return id === undefined ? name : nameOf(id) + name.slice(alias.length);
}

/** To Claude Code, `default` is a word of its own. */
function nameOf(id: string): string {
  return id === "default" ? "auto" : id;
}

function offered(name: string, model: Description): OfferedModel {
  const parameters = /\[.*/.exec(name)?.[0];
  return {
    name,
    label: parameters ? `${model.displayName} ${parameters}` : model.displayName,
    contextWindow: model.contextWindow,
    // An effort in the name beats any that the client asks for.
    efforts: /(effort|reasoning)=/.test(name) ? [] : effortsOf(model),
  };
}

/** An alias has its model's label, so those that share one also show their names. */
function withDistinctLabels(models: readonly OfferedModel[]): OfferedModel[] {
  const byLabel = Map.groupBy(models, ({ label }) => label);
  return models.map((model) =>
    byLabel.get(model.label)?.length === 1 ? model : { ...model, label: `${model.label}: ${model.name}` },
  );
}

/** Whether a name that a client has saved is for one of these models, with whatever provider and parameters. */
export function isOffered(saved: unknown, names: readonly string[]): boolean {
  const bare = (name: string): string => name.replace(/^caretgate\/|\[.*/g, "");
  return typeof saved === "string" && names.some((name) => bare(name) === bare(saved));
}
