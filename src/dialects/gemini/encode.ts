import type * as Google from "@google/genai";
import type { Encoder, Output, Reply } from "../../core/dialect.ts";
import type { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { ToolCall } from "../../core/transcript.ts";
import type { Usage } from "../../core/usage.ts";
import { sourcesOf } from "../common/search.ts";
import { sse } from "../common/wire.ts";
import { googleError } from "./error.ts";
import { signatureOf } from "./signature.ts";

// Google's types make every field optional. These require the ones that its service always sends.
type Having<T, Fields extends keyof T> = Required<Pick<T, Fields>>;
type Candidate = Having<Google.Candidate, "content" | "index"> &
  Pick<Google.Candidate, "groundingMetadata"> & { finishReason?: `${Google.FinishReason}` };
type UsageMetadata = Having<
  Google.GenerateContentResponseUsageMetadata,
  "promptTokenCount" | "cachedContentTokenCount" | "candidatesTokenCount" | "thoughtsTokenCount" | "totalTokenCount"
>;
type Chunk = Having<Google.GenerateContentResponse, "modelVersion" | "responseId"> & {
  candidates: [Candidate];
  usageMetadata?: UsageMetadata;
};

export interface EncoderOptions {
  readonly model: string;
  readonly includeThoughts: boolean;
  /** Whether a stream is one JSON array of chunks, and not server-sent events. */
  readonly isArray: boolean;
}

export class GeminiEncoder implements Encoder {
  readonly contentType: string | undefined;
  readonly #id = newId("");
  readonly #options: EncoderOptions;

  constructor(options: EncoderOptions) {
    this.#options = options;
    this.contentType = options.isArray ? "application/json" : undefined;
  }

  open(): string {
    return this.#options.isArray ? "[" : "";
  }

  /** Searches are reported with the last chunk. */
  delta(output: Output): string {
    if (output.type === "search") return "";
    const { type, text } = output;
    if (type === "text") return this.#next([{ text }]);
    return this.#options.includeThoughts ? this.#next([{ text, thought: true }]) : "";
  }

  /** An empty thought. Google's libraries fail on a comment, or drop from a chat's history a reply with an empty text. */
  keepAlive(): string {
    return this.#options.isArray ? "\n" : this.#next([{ text: "", thought: true }]);
  }

  finish(reply: Reply): string {
    const chunk = this.#chunk(reply.calls.map(encodeCall), reply);
    return this.#options.isArray ? `${JSON.stringify(chunk)}]` : sse(chunk);
  }

  /** Older libraries take an error event for an empty chunk. The bare JSON after it makes them throw. */
  fail(error: CaretgateError): string {
    const { body } = googleError(error);
    return this.#options.isArray ? `${JSON.stringify(body)}]` : sse(body) + JSON.stringify(body);
  }

  whole(reply: Reply): object {
    const { reasoning, text, calls } = reply;
    const thoughts = reasoning && this.#options.includeThoughts ? [{ text: reasoning, thought: true }] : [];
    return this.#chunk([...thoughts, ...(text ? [{ text }] : []), ...calls.map(encodeCall)], reply);
  }

  #next(parts: Google.Part[]): string {
    const chunk = this.#chunk(parts);
    return this.#options.isArray ? `${JSON.stringify(chunk)},\n` : sse(chunk);
  }

  /** The last chunk is given the reply. Calls and stop sequences end in `STOP` too. */
  #chunk(parts: Google.Part[], reply?: Reply): Chunk {
    const content = { role: "model", parts: parts.length > 0 ? parts : [{ text: "" }] };
    const about = { modelVersion: this.#options.model, responseId: this.#id };
    if (!reply) return { candidates: [{ content, index: 0 }], ...about };
    const finishReason = reply.finish.reason === "length" ? "MAX_TOKENS" : "STOP";
    return {
      candidates: [{ content, finishReason, groundingMetadata: encodeGrounding(reply), index: 0 }],
      usageMetadata: encodeUsage(reply.usage),
      ...about,
    };
  }
}

function encodeCall({ id, name, input }: ToolCall): Google.Part {
  return { functionCall: { id, name, args: input }, thoughtSignature: signatureOf(id) };
}

/** It has no `groundingSupports`, since upstream does not say which page supports which words. */
function encodeGrounding({ searches }: Reply): Google.GroundingMetadata | undefined {
  if (searches.length === 0) return undefined;
  return {
    webSearchQueries: searches.flatMap(({ query }) => query ?? []),
    groundingChunks: Array.from(sourcesOf(searches).values(), ({ title, url }) => ({ web: { title, uri: url } })),
  };
}

/** Google counts thoughts apart from the answer. */
function encodeUsage({ input, output, cacheRead, reasoning }: Usage): UsageMetadata {
  return {
    promptTokenCount: input,
    cachedContentTokenCount: cacheRead,
    candidatesTokenCount: Math.max(0, output - reasoning),
    thoughtsTokenCount: reasoning,
    totalTokenCount: input + output,
  };
}
