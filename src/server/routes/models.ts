import type { FastifyInstance } from "fastify";
import type { Team } from "../../accounts/team.ts";
import type { NamedModel } from "../../core/dialect.ts";
import { modelsOf } from "../models.ts";

interface ModelEntry {
  readonly id: string;
  readonly [field: string]: unknown;
}

/** One listing has the fields of both OpenAI's and Anthropic's. Cursor gives no dates. */
export function modelRoutes(app: FastifyInstance, team: Team): void {
  app.get("/v1/models", async ({ person }) => {
    const data = (await modelsOf(team, person.name).list()).map(entry);
    return { object: "list", data, has_more: false, first_id: data[0]?.id, last_id: data.at(-1)?.id };
  });

  app.get<{ Params: { "*": string } }>("/v1/models/*", async ({ params: { "*": name }, person }) => {
    return entry(await modelsOf(team, person.name).describe(name));
  });
}

function entry(model: NamedModel): ModelEntry {
  return {
    id: model.name,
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
