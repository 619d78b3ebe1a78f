/**
 * What the gateway, a supervisor and a relay say to each other. Only types, since a sandbox shows the supervisor's file
 * and no other.
 */

/** A port inside the sandbox whose connections go to a socket of the gateway. */
export interface Bridge {
  readonly host: string;
  readonly port: number;
  readonly path: string;
}

/** The first line of JSON on the supervisor's standard input. It prints a line once it listens. */
export interface Setup {
  /** The socket at which relays call. */
  readonly address: string;
  readonly env: Readonly<Record<string, string>>;
  readonly bridges: readonly Bridge[];
}

/** Each later line. The command starts when a relay presents the ticket, which is good once. */
export interface Order {
  readonly ticket: string;
  readonly command: string;
  readonly cwd: string;
  /** Whether it gets the variables that earlier commands exported, and passes its own on. */
  readonly sharesExports: boolean;
}

/** The first byte of a frame to the relay: the exit status, or a file descriptor. Two bytes of length follow. */
export type FrameKind = 0 | 1 | 2;
