import { parseJson } from "./input/json.ts";
import { compileSchema, type SchemaCheck } from "./input/json-schema.ts";
import type { Json, JsonObject } from "./transcript.ts";

/** An answer's text as JSON that its schema accepts, or what is wrong with it. */
export type Checked = { readonly value: Json; readonly problem?: undefined } | { readonly problem: string };

/** An answer in JSON that fits a schema. Upstream cannot be made to comply, so it is asked, and its answer is checked. */
export class AnswerFormat {
  /** The instruction for the model. */
  readonly rule: string;
  readonly #check: SchemaCheck;

  /** Throws if the schema is not usable. */
  constructor(schema: JsonObject) {
    this.#check = compileSchema(schema);
    this.rule = `Your final answer must be one JSON value and nothing else, with no prose and no code fence. It must satisfy this JSON Schema:\n${JSON.stringify(schema)}`;
  }

  /** Models fence JSON even when told not to, and that is not worth a second run. */
  tidy(text: string): string {
    return /^```\w*\r?\n(.*)\n```$/s.exec(text.trim())?.[1]?.trim() || text;
  }

  check(text: string): Checked {
    let value: Json;
    try {
      value = parseJson(text) as Json;
    } catch {
      return { problem: "it is not valid JSON" };
    }
    const problem = this.#check(value);
    return problem ? { problem } : { value };
  }
}

/** Asks for a second try. `rejected` is the first, if the history does not hold it. */
export function repairRequest(problem: string, rejected = ""): string {
  const earlier = rejected.trim() ? ` It was:\n\n${rejected}\n\n` : " ";
  return `Your first reply was rejected, because ${problem}.${earlier}Reply again, and put that right.`;
}

export function stillWrong(problem: string): string {
  return `The model did not answer in the required format (${problem}), even when asked a second time.`;
}
