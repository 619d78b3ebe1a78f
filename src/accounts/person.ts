/** What an admin decides about a person. A limit of 0 is no limit. */
export interface Allowances {
  readonly role: "admin" | "member";
  /** The only models that they may use. Without it, any. */
  readonly models?: readonly string[] | undefined;
  /** The agents that a member may use. An admin may use all. */
  readonly agents: readonly string[];
  readonly requestsPerMinute: number;
  readonly dailyTokens: number;
}

export interface Person extends Allowances {
  readonly name: string;
  /** Encrypted. */
  readonly cursorKey?: string | undefined;
}
