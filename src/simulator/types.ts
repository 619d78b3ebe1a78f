/** What a script sees and does, in terms that say nothing of the wire. */
import type { JsonObject } from "../core/transcript.ts";
import type { Usage } from "../core/usage.ts";

export interface Image {
  readonly mediaType: string;
  readonly data: Buffer;
}

export interface Content {
  readonly text: string;
  readonly images: readonly Image[];
}

export interface CallResult extends Content {
  readonly isError: boolean;
}

export interface Call {
  readonly id: string;
  readonly name: string;
  readonly args: JsonObject;
}

export interface CallRequest {
  readonly name: string;
  readonly args?: JsonObject;
  /** A fresh one by default. Repeating an id delivers the same call twice. */
  readonly id?: string;
}

export type HistoryEntry =
  | { readonly role: "system"; readonly text: string }
  | ({ readonly role: "user" } & Content)
  | { readonly role: "assistant"; readonly text: string; readonly calls: readonly Call[] }
  | ({ readonly role: "tool"; readonly callId: string; readonly name: string } & CallResult);

export type StepUsage = Pick<Usage, "input" | "output"> & Partial<Usage>;

export interface StepOptions {
  /** The number of calls to announce, if not the true one. */
  readonly count?: number | "none";
  /** Announces the number before the calls, not after them. */
  readonly countFirst?: boolean;
  readonly usage?: StepUsage;
}

/** How the client answered a request for something of Cursor's own. */
export interface Outcome {
  /** It did not do the work, whether it would not or could not. A command that ran and failed is not refused. */
  readonly refused: boolean;
  /** The output, or the reason. */
  readonly text: string;
  /** Where the client keeps the output of a long or background command. The model has to read it from there. */
  readonly file?: string;
}

export interface Page {
  readonly title: string;
  readonly url: string;
  readonly text?: string;
}

export interface SearchOptions {
  /** Gives the pages as the live service is reported to: as Markdown links, in one reference that has no URL. */
  readonly asLinks?: boolean;
  /** Makes the search fail, for this reason. */
  readonly error?: string;
}

export interface FailureDetails {
  /** A value of `ErrorDetails.Reason`. */
  readonly error: number;
  readonly title: string;
  readonly detail: string;
  readonly retryable?: boolean;
}

export type RunState = "open" | "finished" | "failed" | "cancelled";
