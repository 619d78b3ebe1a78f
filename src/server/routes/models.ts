import type { ModelInfo } from "@anthropic-ai/sdk/resources/models";
import type { FastifyContextConfig, FastifyInstance, FastifyRequest } from "fastify";
import type { Model } from "openai/resources/models";
import type { ApiRequest, NamedModel } from "../../core/dialect.ts";
import { apiRequestOf, dialectOf } from "../api-request.ts";
import type { ServerOptions } from "../options.ts";

interface ModelEntry extends Model, ModelInfo {
  /** The id of the model, if this entry is for another of its names. */
  readonly alias_of: string | null;
  readonly context_window: number;
  readonly parameters: NamedModel["parameters"];
}

/** One listing has the fields of both OpenAI's and Anthropic's. Cursor gives no dates. */
const COMMON = {
  async list({ models }: ApiRequest): Promise<object> {
    const data = (await models.list()).map(entry);
    return { object: "list", data, has_more: false, first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null };
  },
  async get({ models, params }: ApiRequest): Promise<object> {
    return entry(await models.describe(params["*"] ?? ""));
  },
};

export function modelRoutes(app: FastifyInstance, options: ServerOptions): void {
  const answer = (route: keyof typeof COMMON) => async (request: FastifyRequest) =>
    (dialectOf(options.dialects, request).sharedModelRoutes ?? COMMON)[route](apiRequestOf(options, request));
  const config = (summary: string): FastifyContextConfig => ({ takesNamedKeys: true, operation: { summary } });
  app.get("/v1/models", { config: config("List the models that you may use") }, answer("list"));
  app.get("/v1/models/*", { config: config("Get a model") }, answer("get"));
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
    alias_of: model.name === model.id ? null : model.id,
    context_window: model.contextWindow,
    max_input_tokens: model.contextWindow,
    max_tokens: null,
    capabilities: null,
    line: null,
    lifecycle: "active",
    deprecated_at: null,
    retires_at: null,
    parameters: model.parameters,
  };
}
