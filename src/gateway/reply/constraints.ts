import { AnswerFormat, repairRequest, stillWrong } from "../../core/answer-format.ts";
import type { Prompt, Reply } from "../../core/dialect.ts";
import { CaretgateError, invalidField } from "../../core/error.ts";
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
  readonly rule: string;
  readonly #format: AnswerFormat | undefined;

  constructor({ tools, toolChoice, answerSchema, webSearch }: Prompt) {
    this.needsSearch = webSearch === "required";
    this.tools = toolChoice === "none" || this.needsSearch ? [] : tools;
    this.requiredTools = requiredTools(tools, toolChoice);
    this.#format = answerSchema && formatOf(answerSchema);
    this.rule = this.#format?.rule ?? "";
  }

  /** Whether the whole reply must be checked before any of it is shown. */
  get holdsReply(): boolean {
    return this.requiredTools !== undefined || this.#format !== undefined;
  }

  /** Belongs at the end of the history, since it holds for the next step only. */
  get notes(): readonly Message[] {
    if (this.needsSearch)
      return [note("Use your web search tool before you answer, and give the links to your sources.")];
    return this.requiredTools ? [note(`In your next step, do not answer in text: ${this.#callWanted}.`)] : [];
  }

  /** Whether a reply that the client's limits have cut at `text` is over. After mere narration, what is required may yet come. */
  mayEndAt(text: string): boolean {
    return !this.requiredTools && (!this.#format || /^\s*[{["`]/.test(text));
  }

  tidy(reply: Reply): Reply {
    return this.#format ? { ...reply, text: this.#format.tidy(reply.text) } : reply;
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
    return finish.reason === "done" ? this.#format?.check(text).problem : undefined;
  }

  /** What to add to the history, in place of `notes`, for a second try. */
  repair(rejected: Reply, problem: string): readonly Message[] {
    return [note(repairRequest(problem, rejected.text))];
  }

  failure({ searches }: Reply, problem: string): CaretgateError {
    if (this.lacksSearch(searches)) {
      const cause = searches.length > 0 ? "Cursor's web search failed" : "The model did not search the web";
      return new CaretgateError("invalid_output", `${cause}, even on a second try, so there are no results.`);
    }
    const lacksCall = `The model did not ${this.#callWanted}, even when asked a second time.`;
    return new CaretgateError("invalid_output", this.requiredTools ? lacksCall : stillWrong(problem));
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

function formatOf(schema: JsonObject): AnswerFormat {
  try {
    return new AnswerFormat(schema);
  } catch (caught) {
    const message = `The JSON Schema for the response format cannot be used: ${(caught as Error).message}`;
    throw new CaretgateError("invalid_request", message);
  }
}

function note(text: string): Message {
  return { role: "system", content: [textPart(text)] };
}
