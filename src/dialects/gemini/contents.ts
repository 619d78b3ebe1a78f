import { type ClientMessage, type ToolCall, textOf, textPart } from "../../core/transcript.ts";
import { isUnread, located, type Unread } from "../common/content.ts";
import { isJsonObject } from "../common/parse.ts";
import { decodeParts, type WireCall, type WirePart, type WireResult } from "./parts.ts";
import type { WireContent } from "./schema.ts";
import { callIdIn } from "./signature.ts";

export function decodeContents(contents: readonly (WireContent | Unread)[]): ClientMessage[] {
  const messages: ClientMessage[] = [];
  let reply: { role: "assistant"; text: string; calls: ToolCall[] } | undefined;
  let open = new OpenCalls();
  for (const [index, wire] of contents.entries()) {
    const role = isUnread(wire) ? "user" : wire.role;
    const parts = isUnread(wire) ? [] : withFilesInResults(wire.parts);
    const list = `contents[${index}].parts`;
    const content = isUnread(wire) ? [located(wire, "contents")] : decodeParts(parts, list);
    if (role === "model" || role === "assistant") {
      // Google's libraries keep each chunk of a streamed reply as a content of its own.
      if (!reply) {
        reply = { role: "assistant", text: "", calls: [] };
        messages.push(reply);
        open = new OpenCalls();
      }
      for (const part of content) reply.text += textOf([part]);
      for (const part of parts) {
        if (part.type === "functionCall") reply.calls.push(open.add(part.functionCall, part.thoughtSignature));
      }
      continue;
    }
    reply = undefined;
    for (const [at, part] of parts.entries()) {
      if (part.type !== "functionResponse") continue;
      const result = part.functionResponse;
      const { text, isError } = readResponse(result.response);
      const files = decodeParts(result.parts, `${list}[${at}].functionResponse.parts`);
      messages.push({ role: "tool", callId: open.answer(result), content: [textPart(text), ...files], isError });
    }
    if (content.length > 0) messages.push({ role: role === "system" ? role : "user", content });
  }
  return messages;
}

/** Gemini CLI puts the files that a tool has read after its result, unless it knows that the model takes them inside. */
function withFilesInResults(parts: readonly WirePart[]): WirePart[] {
  let files: WireResult["parts"] | undefined;
  return parts.flatMap((part): WirePart | WirePart[] => {
    if (files && (part.type === "inlineData" || part.type === "fileData")) {
      files.push(part);
      return [];
    }
    files = undefined;
    if (part.type !== "functionResponse") return part;
    files = [...part.functionResponse.parts];
    return { ...part, functionResponse: { ...part.functionResponse, parts: files } };
  });
}

/** Pairs the calls of one reply with their results: by id, or else by name and then in order. */
class OpenCalls {
  readonly #byWireId = new Map<string, string>();
  readonly #byName = new Map<string, { readonly ids: string[]; next: number }>();
  readonly #answered = new Set<string>();
  #count = 0;

  add({ id: wireId, name, args }: WireCall, signature: string): ToolCall {
    const id = callIdIn(signature) ?? (wireId || `call_${this.#count}`);
    this.#count++;
    if (wireId) this.#byWireId.set(wireId, id);
    const namesakes = this.#byName.get(name) ?? { ids: [], next: 0 };
    namesakes.ids.push(id);
    this.#byName.set(name, namesakes);
    return { id, name, input: args };
  }

  /** The id of the call that a result answers. */
  answer({ id: wireId, name }: WireResult): string {
    // An id that no call here has is that of an earlier reply's call, unless these calls came without any.
    const byId = this.#byWireId.get(wireId) ?? (this.#byWireId.size > 0 ? wireId : "");
    const id = byId || this.#nextNamed(name) || wireId || name;
    this.#answered.add(id);
    return id;
  }

  #nextNamed(name: string): string | undefined {
    const namesakes = this.#byName.get(name);
    if (!namesakes) return undefined;
    const { ids } = namesakes;
    while (namesakes.next < ids.length - 1 && this.#answered.has(ids[namesakes.next] as string)) namesakes.next++;
    return ids[namesakes.next];
  }
}

/** By Google's convention a result is under `output` and a failure under `error`. Anything else is shown as JSON. */
function readResponse(response: unknown): { text: string; isError: boolean } {
  const { output, error, ...rest } = isJsonObject(response) ? response : { output: response, error: undefined };
  const isError = Boolean(error);
  const isAlone = Object.keys(rest).length === 0 && (output === undefined || !isError);
  const value = isAlone ? (isError ? error : (output ?? response)) : response;
  return { text: typeof value === "string" ? value : JSON.stringify(value), isError };
}
