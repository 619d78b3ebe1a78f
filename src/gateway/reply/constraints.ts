import type { Prompt, Reply } from "../../core/dialect.ts";
import { CaretgateError, invalidField } from "../../core/error.ts";
import { compileSchema, type SchemaCheck } from "../../core/input/json-schema.ts";
import { type JsonObject, type Message, type Tool, textPart } from "../../core/transcript.ts";

/**
 * What a request insists on: a tool call, a web search or an answer in JSON. Upstream cannot be made to comply,
 * so it is asked, and the reply is checked before the client sees any of it.
 */
export class OutputConstraints {
  readonly tools: readonly Tool[];
  /** The tools of which one must be called, if any must. */
  readonly requiredTools: readonly Tool[] | undefined;
  /** Whether the model must search the web. It then gets no other tools, since some routes cannot tell a search among them. */
  readonly needsSearch: boolean;
  /** Belongs with the system prompt, since it holds for every step of the turn. Empty if there is none. */
  readonly rule: string = "";
  readonly #checkAnswer: SchemaCheck | undefined;

  constructor({ tools, toolChoice, answerSchema, webSearch }: Prompt) {
    this.needsSearch = webSearch === "required";
    this.tools = toolChoice === "none" || this.needsSearch ? [] : tools;
    this.requiredTools = requiredTools(tools, toolChoice);
    if (answerSchema) {
      this.#checkAnswer = compileAnswerSchema(answerSchema);
      this.rule = `Your final answer must be one JSON value and nothing else, with no prose and no code fence. It must satisfy this JSON Schema:\n${JSON.stringify(answerSchema)}`;
    }
  }

  /** Whether the whole reply must be checked before any of it is shown. */
  get holdsReply(): boolean {
    return this.requiredTools !== undefined || this.#checkAnswer !== undefined;
  }

  /** Belongs at the end of the history, since it holds for the next step only. */
  get notes(): readonly Message[] {
    if (this.needsSearch)
      return [note("Use your web search tool before you answer, and give the links to your sources.")];
    return this.requiredTools ? [note(`In your next step, do not answer in text: ${this.#callWanted}.`)] : [];
  }

  /** Whether a reply that the client's limits have cut at `text` is over. After mere narration, what is required may yet come. */
  mayEndAt(text: string): boolean {
    return !this.requiredTools && (!this.#checkAnswer || /^\s*[{["`]/.test(text));
  }

  /** Models fence JSON even when told not to, and that is not worth a second run. */
  tidy(reply: Reply): Reply {
    const fenced = this.#checkAnswer && /^```\w*\r?\n(.*)\n```$/s.exec(reply.text.trim())?.[1];
    return fenced ? { ...reply, text: fenced.trim() } : reply;
  }

  /** Whether a search is needed, and none of these has succeeded. */
  lacksSearch(searches: Reply["searches"]): boolean {
    return this.needsSearch && searches.every(({ failed }) => failed);
  }

  problemWith({ text, searches, calls, finish }: Reply): string | undefined {
    if (this.lacksSearch(searches)) return "you had to answer from the results of your web search tool";
    const required = this.requiredTools;
    if (required) {
      const met = calls.length > 0 && calls.every((call) => required.some(({ name }) => name === call.name));
      return met ? undefined : `you had to ${this.#callWanted}`;
    }
    // An answer that the client's own limit has cut is reported as cut, not as wrong.
    if (!this.#checkAnswer || finish.reason !== "done") return undefined;
    try {
      return this.#checkAnswer(JSON.parse(text));
    } catch {
      return "it is not valid JSON";
    }
  }

  /** What to add to the history, in place of `notes`, for a second try. */
  repair(rejected: Reply, problem: string): readonly Message[] {
    const earlier = rejected.text.trim() ? ` It was:\n\n${rejected.text}\n\n` : " ";
    return [note(`Your first reply was rejected, because ${problem}.${earlier}Reply again, and put that right.`)];
  }

  failure({ searches }: Reply, problem: string): CaretgateError {
    if (this.lacksSearch(searches)) {
      const cause = searches.length > 0 ? "Cursor's web search failed" : "The model did not search the web";
      return new CaretgateError("invalid_output", `${cause}, even on a second try, so there are no results.`);
    }
    const what = this.requiredTools
      ? `did not ${this.#callWanted}`
      : `did not answer in the required format (${problem})`;
    return new CaretgateError("invalid_output", `The model ${what}, even when asked a second time.`);
  }

  get #callWanted(): string {
    const [only, ...others] = this.requiredTools ?? [];
    return only && others.length === 0 ? `call the tool "${only.name}"` : "call one of the tools";
  }
}

function requiredTools(tools: readonly Tool[], choice: Prompt["toolChoice"]): readonly Tool[] | undefined {
  if (choice === "auto" || choice === "none") return undefined;
  const required = choice === "required" ? tools : tools.filter(({ name }) => name === choice.name);
  if (required.length > 0) return required;
  throw invalidField("tool_choice", choice === "required" ? "there are no tools" : `there is no tool "${choice.name}"`);
}

function compileAnswerSchema(schema: JsonObject): SchemaCheck {
  try {
    return compileSchema(schema);
  } catch (caught) {
    const message = `The JSON Schema for the response format cannot be used: ${(caught as Error).message}`;
    throw new CaretgateError("invalid_request", message);
  }
}

function note(text: string): Message {
  return { role: "system", content: [textPart(text)] };
}
