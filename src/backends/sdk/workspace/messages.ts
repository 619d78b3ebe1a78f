/** What the gateway and its worker say to each other. Each run and each prewarm has a number of its own. */

import type { Answer, Ending, RunEvent, RunRequest, Workspace, WorkspaceSession } from "../../../core/backend.ts";
import { CaretgateError, traceOf } from "../../../core/error.ts";
import type { ProxyVariables } from "../../../core/proxy/variables.ts";

export interface WorkerSettings {
  readonly apiKey: string;
  readonly teamId: number | undefined;
  readonly http1: boolean;
  readonly proxy: ProxyVariables;
}

export type ToWorker =
  /** Comes first. The key and the proxy's password travel this way, to be in no environment and on no command line. */
  | { readonly type: "settings"; readonly settings: WorkerSettings }
  | { readonly type: "prewarm"; readonly id: number; readonly workspace: Workspace }
  | {
      readonly type: "start";
      readonly id: number;
      readonly request: Omit<RunRequest, "resume" | "workspace">;
      readonly workspace: Omit<Workspace, "session">;
      readonly session: Omit<WorkspaceSession, "lineFor"> | undefined;
      readonly state: Uint8Array | undefined;
    }
  | { readonly type: "answer"; readonly id: number; readonly callId: string; readonly result: Answer }
  | { readonly type: "cancel"; readonly id: number }
  /** There is no line if the run has ended. */
  | { readonly type: "line"; readonly request: number; readonly line: string | undefined }
  | { readonly type: "blob"; readonly read: number; readonly bytes: Uint8Array | undefined };

export type FromWorker =
  | { readonly type: "events"; readonly id: number; readonly events: readonly Exclude<RunEvent, Ending>[] }
  /** A prewarm that worked ends as `completed`. */
  | { readonly type: "ended"; readonly id: number; readonly ending: Exclude<Ending, { type: "failed" }> }
  | { readonly type: "failed"; readonly id: number; readonly error: PackedError; readonly accepted: boolean }
  | { readonly type: "read"; readonly id: number; readonly read: number; readonly blobId: string }
  | {
      readonly type: "command";
      readonly id: number;
      readonly request: number;
      readonly command: string;
      readonly cwd: string;
    }
  /** The process groups that must not outlive the worker. */
  | { readonly type: "groups"; readonly groups: readonly number[] };

type PackedError = Pick<CaretgateError, "code" | "message" | "retryable" | "field" | "retryAfterSeconds" | "cause">;

/** An error loses its class and its fields on the way to another process. */
export function packError({ code, message, retryable, field, retryAfterSeconds, cause }: CaretgateError): PackedError {
  return {
    code,
    message,
    retryable,
    field,
    retryAfterSeconds,
    cause: cause === undefined ? undefined : traceOf(cause),
  };
}

export function unpackError({ code, message, ...details }: PackedError): CaretgateError {
  return new CaretgateError(code, message, details);
}
