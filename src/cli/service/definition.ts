/** What a service manager is to run at login. Nothing in it is secret. */
export interface Job {
  /** The program, and the script that it runs. */
  readonly command: readonly [node: string, bin: string];
  /** The flags of `serve`. */
  readonly flags: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly log: string;
}

export interface Step {
  readonly command: readonly [program: string, ...args: string[]];
  /** It fails when there is nothing for it to do. */
  readonly mayFail?: true;
}

/** One system's way to run a job at login, as the user. */
export interface Definition {
  /** Where the unit goes. */
  readonly file: string;
  readonly encoding?: "utf16le";
  unit(job: Job): string;
  /** Follows the writing of the unit. */
  readonly register: readonly Step[];
  readonly start: readonly Step[];
  readonly stop: readonly Step[];
  /** Comes before the unit is removed. */
  readonly unregister: readonly Step[];
}

export function xmlText(text: string): string {
  return text.replace(/[&<>]/g, (sign) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[sign] ?? sign);
}
