import type { ThinkingRequest } from "../../core/backend.ts";
import type { Prompt } from "../../core/dialect.ts";
import { invalidField } from "../../core/error.ts";
import { type JsonObject, textOf } from "../../core/transcript.ts";
import { effortOfBudget } from "../common/effort.ts";
import { checkTools, NO_ARGUMENTS } from "../common/parse.ts";
import { searchMode } from "../common/search.ts";
import { decodeContents } from "./contents.ts";
import { toJsonSchema } from "./json-schema.ts";
import { decodeParts } from "./parts.ts";
import type { GeminiRequest } from "./schema.ts";

type Config = GeminiRequest["generationConfig"];

export function decodePrompt(request: GeminiRequest, model: string): Prompt {
  const config = request.generationConfig;
  const instructions = decodeParts(request.systemInstruction?.parts ?? [], "systemInstruction.parts");
  const attachments = instructions.filter(({ type }) => type !== "text");
  const messages = decodeContents(request.contents);
  const { answerSchema, demand } = decodeFormat(config);
  const offer = decodeTools(request);
  return {
    model,
    ...decodeThinking(config),
    system: [textOf(instructions), demand].filter(Boolean).join("\n\n"),
    messages: attachments.length > 0 ? [{ role: "system", content: attachments }, ...messages] : messages,
    ...offer,
    webSearch: request.tools.some(({ searchOptions }) => searchOptions) ? searchMode(offer) : undefined,
    parallelCalls: true,
    answerSchema,
    stop: config.stopSequences ?? [],
    maxTokens: (config.maxOutputTokens ?? 0) > 0 ? config.maxOutputTokens : undefined,
  };
}

function decodeTools({ tools: groups, toolConfig }: GeminiRequest): Pick<Prompt, "tools" | "toolChoice"> {
  const tools = checkTools(
    groups
      .flatMap(({ functionDeclarations }) => functionDeclarations)
      .map(({ name, description, parameters, parametersJsonSchema }) => ({
        name,
        description,
        inputSchema: parametersJsonSchema ?? (parameters ? toJsonSchema(parameters) : NO_ARGUMENTS),
      })),
  );
  const { mode, allowedFunctionNames: names = [] } = toolConfig?.functionCallingConfig ?? {};
  if (mode === "NONE") return { tools, toolChoice: "none" };
  if (mode !== "ANY" && mode !== "VALIDATED") return { tools, toolChoice: "auto" };

  const unknown = names.find((name) => !tools.some((tool) => tool.name === name));
  if (unknown)
    throw invalidField("toolConfig.functionCallingConfig.allowedFunctionNames", `"${unknown}" is not declared`);
  if (mode === "ANY" && names.length === 1) return { tools, toolChoice: { name: names[0] as string } };
  // A demand for a hosted tool is no demand for a call.
  const isOnlyHosted =
    tools.length === 0 && groups.some(({ hosted, searchOptions }) => hosted.length > 0 || searchOptions);
  return {
    tools: names.length > 0 ? tools.filter(({ name }) => names.includes(name)) : tools,
    toolChoice: mode === "ANY" && !isOnlyHosted ? "required" : "auto",
  };
}

/** A budget of 0 turns thinking off, and one of -1 leaves it to the model. */
function decodeThinking({ thinkingConfig: { thinkingBudget, thinkingLevel } = {} }: Config): ThinkingRequest {
  if (thinkingLevel && thinkingLevel !== "thinking_level_unspecified") return { thinking: "on", effort: thinkingLevel };
  if (thinkingBudget === undefined) return {};
  if (thinkingBudget > 0) return { thinking: "on", effort: effortOfBudget(thinkingBudget) };
  return { thinking: thinkingBudget === 0 ? "off" : "adaptive" };
}

/** The answer to `text/x.enum` is a bare word and not JSON, so it can only be asked for. */
function decodeFormat(config: Config): { answerSchema?: JsonObject; demand?: string } {
  // Gemini CLI writes upper-case types in `responseJsonSchema` too.
  const given = config.responseJsonSchema ?? config.responseSchema;
  if (config.responseMimeType === "text/x.enum" && given?.enum)
    return { demand: `Answer with exactly one of these, without quotes or other words: ${JSON.stringify(given.enum)}` };
  if (given) return { answerSchema: toJsonSchema(given) };
  return config.responseMimeType === "application/json" ? { answerSchema: {} } : {};
}
