// Both OpenAI dialects have "custom" tools, whose input is raw text. The model is shown a function of one string.
import type { JsonObject, Tool } from "../../core/transcript.ts";

export interface Grammar {
  readonly syntax?: string | null | undefined;
  readonly definition?: string | null | undefined;
}

const INPUT_SCHEMA: JsonObject = {
  type: "object",
  properties: { input: { type: "string", description: "The tool's whole input, as raw text." } },
  required: ["input"],
};

export function freeFormTool(name: string, description: string, grammar: Grammar | null | undefined): Tool {
  const rule =
    grammar?.definition && `The "input" argument must follow this ${grammar.syntax} grammar:\n${grammar.definition}`;
  return { name, description: [description, rule].filter(Boolean).join("\n\n"), inputSchema: INPUT_SCHEMA };
}

/** The raw text that a call carries. A model that misnames the one argument is forgiven. */
export function freeFormInput(input: JsonObject): string {
  const values = "input" in input ? [input.input] : Object.values(input);
  return values.length === 1 && typeof values[0] === "string" ? values[0] : JSON.stringify(input);
}
