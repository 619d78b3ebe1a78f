import type { Path } from "../../files/editing/format.ts";

/** The variable from which Codex and opencode are told to read the gateway's key. */
export const KEY_VARIABLE = "CARETGATE_API_KEY";

/** A model, or a variant of one, as a client's picker shows it. */
export interface OfferedModel {
  /** What the client sends. It may end in `[parameters]`. */
  readonly name: string;
  readonly label: string;
  readonly contextWindow: number;
  /** Lowest first. */
  readonly efforts: readonly string[];
}

/** What a client is pointed at. */
export interface Target {
  /** The gateway's origin, without `/v1`. */
  readonly url: string;
  readonly model: OfferedModel;
  /** For titles and light subagents. */
  readonly smallModel: OfferedModel;
  /** All that the picker offers, those two included. */
  readonly models: readonly OfferedModel[];
}

/** Everything that points one client at the gateway, but for the key, so all of it may be shown. */
export interface Setup {
  /** These go before the user's own arguments. */
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** JSON documents, by path. */
  readonly files: Readonly<Record<string, object>>;
}

/** Settings that a client is lent for one session, where no flag or variable can carry them. */
export interface Loan {
  readonly env: Readonly<Record<string, string>>;
  end?(): void;
}

export interface Client {
  readonly title: string;
  readonly command: string;
  /** The npm package that installs the command. */
  readonly package: string;
  readonly keyVariable: string;
  /** Matches the variables that would send it elsewhere, or make it send the gateway another service's credential. */
  readonly conflicts?: RegExp;
  /** The arguments that continue its latest session. */
  readonly resume: readonly string[];
  /** Where its picker saves a choice, in the user's own settings: the model, and what is saved with it. */
  readonly savedChoice?: { file(): string; readonly model: Path; readonly others: readonly Path[] };
  /** `folder` is where its files go. */
  setup(target: Target, folder: string): Setup;
  lend?(target: Target, folder: string, key: string): Loan;
}

/** A picker's line about a model, such as "200k context, effort low to max". */
export function summaryOf({ contextWindow, efforts }: OfferedModel): string {
  const size = contextWindow >= 1e6 ? `${contextWindow / 1e6}M` : `${Math.round(contextWindow / 1e3)}k`;
  return `${size} context${efforts.length > 1 ? `, effort ${efforts[0]} to ${efforts.at(-1)}` : ""}`;
}

/** The room for a reply, for a client that keeps it free and compacts when the rest of the window is full. */
export function outputLimit({ contextWindow }: OfferedModel): number {
  return Math.min(32_000, Math.ceil(contextWindow / 4));
}
