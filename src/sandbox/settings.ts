/** What a sandbox lets a command reach, besides the system's programs and its session's own folders. */
export interface Sandbox {
  /** Each is `host`, `host:port` or `*.domain`. */
  readonly network: readonly string[];
  /** Absolute paths of files or folders. */
  readonly read: readonly string[];
  /** These can be read too. */
  readonly write: readonly string[];
}

/** A sandbox with nothing added. */
export const CLOSED: Sandbox = { network: [], read: [], write: [] };

export interface GitIdentity {
  readonly name: string;
  readonly email: string;
}

/** How an agent's commands are run. */
export interface ShellSettings {
  /** Without one, a command can do all that the gateway's user can. */
  readonly sandbox: Sandbox | undefined;
  readonly env: Readonly<Record<string, string>>;
  readonly git: GitIdentity | undefined;
  readonly workspace: string;
  /** Where long and background output is saved. Commands can read it. */
  readonly outputDir: string;
  /** What a sandbox hides even inside a folder that it shows. */
  readonly hidden: readonly string[];
}

/** The folders that a session's commands have to themselves. */
export interface SessionFolders {
  readonly home: string;
  readonly temp: string;
}
