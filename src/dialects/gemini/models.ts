import type * as Google from "@google/genai";
import type { ApiRequest, NamedModel } from "../../core/dialect.ts";
import { CaretgateError } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import { page } from "./schema.ts";

/** The last two fields are on the wire, and the library drops or renames them. */
type ModelEntry = Required<
  Pick<Google.Model, "name" | "version" | "displayName" | "description" | "inputTokenLimit">
> & {
  baseModelId: string;
  supportedGenerationMethods: string[];
};

/** A page's token is the index at which it starts. Without a size there is one page. */
export async function listModels({ models, query }: ApiRequest): Promise<object> {
  const { pageSize, pageToken: start } = parseBody(page, query);
  const all = await models.list();
  const end = start + (pageSize || all.length);
  return { models: all.slice(start, end).map(entry), nextPageToken: end < all.length ? String(end) : undefined };
}

/** An unknown name is a 404 here, though asking such a model is a 400. */
export async function getModel({ models, params }: ApiRequest): Promise<object> {
  try {
    return entry(await models.describe(params["*"] ?? ""));
  } catch (error) {
    const isUnknown = error instanceof CaretgateError && error.code === "model_not_found";
    throw isUnknown ? new CaretgateError("not_found", error.message) : error;
  }
}

/** Cursor gives no version, and no limit on output. */
function entry({ name, id, displayName, contextWindow }: NamedModel): ModelEntry {
  return {
    name: `models/${name}`,
    baseModelId: id,
    version: "001",
    displayName,
    description: `${displayName}, through Cursor`,
    inputTokenLimit: contextWindow,
    supportedGenerationMethods: ["generateContent", "countTokens"],
  };
}
