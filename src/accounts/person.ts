import type { SpendingLimits } from "./budget.ts";

/** What a person, or a named key, may use. A limit of 0 is no limit. */
export interface Allowances extends SpendingLimits {
  /** The only models that they may use. Without it, any. */
  readonly models?: readonly string[] | undefined;
  /** The agents that a member or a key may use. An admin may use all. */
  readonly agents: readonly string[];
  readonly requestsPerMinute: number;
}

/** What an admin decides about a person. */
export interface PersonAllowances extends Allowances {
  readonly role: "admin" | "member";
}

export interface Person extends PersonAllowances {
  readonly name: string;
  /** Encrypted. */
  readonly cursorKey?: string | undefined;
}

export interface KeyAllowances extends Allowances {
  readonly expiresAt?: number | undefined;
}

/** A key for one of a person's tools. It has at most the person's own allowances, and can approve nothing. */
export interface NamedKey extends KeyAllowances {
  readonly owner: string;
  readonly name: string;
}

export const NO_LIMITS: Allowances = { agents: [], requestsPerMinute: 0 };

/** The form of a person's name, and of a named key's. */
export const VALID_NAME = /^[a-z\d][\w.@+-]{0,63}$/;
export const NAME_RULE = "A name is up to 64 letters, digits and . _ @ + - signs.";
