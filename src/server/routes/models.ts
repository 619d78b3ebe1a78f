import type { FastifyInstance } from "fastify";
import type { Account } from "../../accounts/account.ts";
import type { Team } from "../../accounts/team.ts";
import { CaretgateError } from "../../core/error.ts";

interface ModelEntry {
  readonly id: string;
  readonly [field: string]: unknown;
}

/** One listing has the fields of both OpenAI's and Anthropic's. Cursor gives no dates. */
export function modelRoutes(app: FastifyInstance, team: Team): void {
  app.get("/v1/models", async ({ person }) => {
    const data = await entries(await team.accountOf(person.name));
    return { object: "list", data, has_more: false, first_id: data[0]?.id, last_id: data.at(-1)?.id };
  });

  app.get<{ Params: { "*": string } }>("/v1/models/*", async ({ params, person }) => {
    const entry = (await entries(await team.accountOf(person.name))).find(
      ({ id }) => id.toLowerCase() === params["*"].toLowerCase(),
    );
    if (!entry) throw new CaretgateError("model_not_found", `There is no model "${params["*"]}".`);
    return entry;
  });
}

/** An alias gets an entry of its own, since clients offer only the ids that are listed. */
async function entries({ catalog }: Account): Promise<ModelEntry[]> {
  const models = await catalog.list();
  const all = models.flatMap((model) =>
    [model.id, ...model.aliases].map((id) => ({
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
    })),
  );
  return [...new Map(all.map((entry) => [entry.id, entry])).values()];
}
