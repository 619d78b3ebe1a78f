import type { FastifyInstance } from "fastify";
import type { Catalog, ListedModel } from "../../accounts/catalog.ts";
import { namesOf } from "../../accounts/model-names.ts";
import type { Team } from "../../accounts/team.ts";
import { CaretgateError } from "../../core/error.ts";

interface ModelEntry {
  readonly id: string;
  readonly [field: string]: unknown;
}

/** One listing has the fields of both OpenAI's and Anthropic's. Cursor gives no dates. */
export function modelRoutes(app: FastifyInstance, team: Team): void {
  app.get("/v1/models", async ({ person }) => {
    const data = await entries((await team.accountOf(person.name)).catalog);
    return { object: "list", data, has_more: false, first_id: data[0]?.id, last_id: data.at(-1)?.id };
  });

  app.get<{ Params: { "*": string } }>("/v1/models/*", async ({ params: { "*": name }, person }) => {
    const model = await (await team.accountOf(person.name)).catalog.describe(name);
    return entry(namesOf(model).find((known) => known.toLowerCase() === name.toLowerCase()) ?? name, model);
  });
}

/** An alias gets an entry of its own, since clients offer only the ids that are listed. */
async function entries(catalog: Catalog): Promise<ModelEntry[]> {
  const found: ModelEntry[] = [];
  for (const id of new Set((await catalog.list()).flatMap(namesOf))) {
    try {
      found.push(entry(id, await catalog.describe(id)));
    } catch (caught) {
      // A configured alias that cannot run is left out. A request for it says why.
      if (!(caught instanceof CaretgateError)) throw caught;
    }
  }
  return found;
}

function entry(id: string, model: ListedModel): ModelEntry {
  return {
    id,
    object: "model",
    type: "model",
    created: 0,
    created_at: "1970-01-01T00:00:00Z",
    owned_by: "cursor",
    display_name: model.displayName,
    context_window: model.contextWindow,
    max_input_tokens: model.contextWindow,
    parameters: model.parameters,
  };
}
