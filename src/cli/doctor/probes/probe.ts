// Each probe's answer is random, and reaches the model only by the feature that is being tried.
import type { Team } from "../../../accounts/team.ts";
import { CaretgateError, type ErrorCode } from "../../../core/error.ts";
import { type Message, textPart } from "../../../core/transcript.ts";
import type { Runs } from "../../../runs/runs.ts";
import { failed, type Outcome, REPORT_IT } from "../finding.ts";
import type { Scratch } from "../scratch.ts";
import type { Past, Subject } from "./subject.ts";
import type { Deck } from "./words.ts";

export interface LiveOptions {
  readonly model: string;
  /** How long the parked call waits for its result. */
  readonly parkMs: number;
  readonly longHistory: boolean;
}

/** What the probes share. */
export interface Examination {
  readonly options: LiveOptions;
  readonly scratch: Scratch;
  readonly team: Team;
  readonly runs: Runs;
  readonly subject: Subject;
  readonly deck: Deck;
  /** A checkpoint that has been continued once: what was said before it, and what was said after. */
  branch?: { readonly from: Past; readonly before: string; readonly after: string };
}

/** Rejects if a request fails. */
export type Probe = (examination: Examination) => Promise<Outcome>;

const FINAL: readonly ErrorCode[] = ["unauthenticated", "quota", "rate_limited"];
const QUOTE_LENGTH = 200;

/** Whether further probes would fail in the same way. */
export function isFinal(caught: unknown): boolean {
  return FINAL.includes(CaretgateError.from(caught).code);
}

export function user(text: string): Message {
  return { role: "user", content: [textPart(text)] };
}

/** A failure that shows in the model's answer. `advice` says what it means for the user, and what they can do. */
export function wrong(summary: string, { text }: { readonly text: string }, advice?: string): Outcome {
  const quote = `The model said: ${JSON.stringify(text.slice(0, QUOTE_LENGTH))}`;
  return failed(summary, [quote, advice, REPORT_IT].filter(Boolean).join("\n"));
}
