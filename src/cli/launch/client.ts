/** The variable from which Codex and opencode are told to read the gateway's key. */
export const KEY_VARIABLE = "CARETGATE_API_KEY";

/** What a client is pointed at. */
export interface Target {
  /** The gateway's origin, without `/v1`. */
  readonly url: string;
  readonly model: string;
  readonly contextWindow: number;
}

/** Everything that points one client at the gateway, but for the key, so all of it may be shown. */
export interface Setup {
  /** These go before the user's own arguments. */
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** JSON documents, by path. */
  readonly files: Readonly<Record<string, object>>;
}

export interface Client {
  readonly command: string;
  /** The npm package that installs the command. */
  readonly package: string;
  readonly keyVariable: string;
  /** Matches the variables that would send it elsewhere, or make it send the gateway another service's credential. */
  readonly conflicts?: RegExp;
  /** `folder` is where its files go. */
  setup(target: Target, folder: string): Setup;
}
