import type { CaretgateError } from "./error.ts";
import type { Bill } from "./price.ts";
import type { Tool, ToolCall, ToolResult, Transcript, UserMessage } from "./transcript.ts";
import type { Usage } from "./usage.ts";

/** One route to the upstream agent. */
export interface Backend {
  /** Checkpoints are offered only to the backend whose name they were saved under. */
  readonly name: string;
  /** How many runs can be open at once, if the route has a limit of its own. One more fails as `busy`. */
  readonly maxRuns?: number;
  /** Whether it asks permission for each of upstream's built-in tools. Only then may a run be given a `workspace`. */
  readonly gatesBuiltins: boolean;
  /** The account's catalog, fetched anew. One entry has the id or alias `auto`. Rejects with a `CaretgateError`. */
  models(): Promise<readonly Model[]>;
  /** Makes one attempt, without retries. Never throws: a failure to start is the run's ending. */
  start(request: RunRequest): Run;
  /**
   * Splits a history that is too large for one run into messages, each for a turn of its own that resumes from the one
   * before. The reply to the last is the reply to the history. Gives nothing if one run will do.
   */
  inParts(request: RunRequest): readonly UserMessage[] | undefined;
  /** Does ahead of time what the first run would wait for. A failure is left for that run to report. */
  warmUp?(): Promise<unknown>;
  /** Does the set-up for runs in this workspace ahead of time, and rejects with the reason if that fails. */
  prewarm?(workspace: Workspace, system: string): Promise<void>;
  /**
   * The runs that upstream has so far recorded under a `conversationId`, on a route that bills later. Rejects as
   * `forbidden` or `unauthenticated` if the account may not ask.
   */
  billedRuns?(conversationId: string): Promise<readonly BilledRun[]>;
  /** Cancels every run and frees everything held, so that the process can exit. */
  close(): Promise<void>;
}

export interface BilledRun {
  /** Upstream's own, which a run is never told. */
  readonly id: string;
  readonly usage: Usage;
  /** Absent until upstream has worked it out. */
  readonly bill: Bill | undefined;
}

export interface Model {
  readonly id: string;
  readonly displayName: string;
  readonly aliases: readonly string[];
  readonly parameters: readonly { readonly id: string; readonly values: readonly string[] }[];
  /** The whole sets of parameters that upstream accepts. It is empty if upstream does not say. */
  readonly variants: readonly ParameterValues[];
  /** The default variant. It lacks any parameter whose default is not known. */
  readonly defaults: ParameterValues;
}

export type ParameterValues = Readonly<Record<string, string>>;

/** What a client says about thinking. What it leaves unsaid is left to the model's default. */
export interface ThinkingRequest {
  readonly thinking?: "on" | "off" | "adaptive" | undefined;
  /** How hard to think, in the client's words. */
  readonly effort?: string | undefined;
}

/** What is asked of a model. All but `parameters` take the nearest that it has. */
export interface VariantRequest extends ThinkingRequest {
  /** The user's own `[key=value]`, which beat the rest. */
  readonly parameters: ParameterValues;
  /** The context that a name such as `model[1m]` asks for. */
  readonly contextTokens?: number | undefined;
}

export interface ModelChoice {
  /** An entry of `Backend.models`. */
  readonly model: Model;
  /** All the parameters to send: the variant that `chooseVariant` found for `request`. */
  readonly parameters: ParameterValues;
  readonly request: VariantRequest;
}

/**
 * `messages` is the whole history or, with `resume`, what follows the checkpoint. It is never empty, and each
 * assistant message is followed at once by exactly one result for each of its calls.
 */
export interface RunRequest extends Transcript {
  readonly tools: readonly Tool[];
  readonly choice: ModelChoice;
  readonly resume?: Resume | undefined;
  /** The UUID by which upstream knows the conversation, where a route can choose it. No open run has the same. */
  readonly conversationId?: string | undefined;
  /** Sends `system`, which is not blank, in place of upstream's own system prompt. Not every route can. */
  readonly replacesSystem?: boolean | undefined;
  /** Lets the model use upstream's own web search. It has no effect in a workspace. */
  readonly webSearch?: boolean | undefined;
  /** Switches upstream's built-in tools on. Without it they are refused. */
  readonly workspace?: Workspace | undefined;
}

/** Where built-in tools act. Nothing of ours is written there, and none of its own settings is loaded. */
export interface Workspace {
  /** Absolute, with symbolic links resolved. */
  readonly path: string;
  /** Confines shell commands with upstream's own sandbox. A run fails if the host cannot do that. */
  readonly sandbox: boolean;
  /** Their tools count as built-in ones, named `mcp:TOOL`. */
  readonly mcpServers: Readonly<Record<string, McpServer>>;
  /** Where upstream saves this run's long and background output for the model to read. It outlasts the run. */
  readonly outputDir?: string;
  /** Without one, commands run in the backend's own shell, whose home folder all runs share. */
  readonly session?: WorkspaceSession;
}

/** What one session has to itself in a workspace. */
export interface WorkspaceSession {
  /** What `~` means to file tools. */
  readonly home: string;
  /** Tells the model of its surroundings. */
  readonly note: string;
  /** If not, the fetch tool only reports a redirect, so that each address has to ask. */
  readonly followsRedirects: boolean;
  /** The line that the backend's shell runs in place of a command that was allowed. If this rejects, the run fails. */
  lineFor(command: string, cwd: string): Promise<string>;
}

export type McpServer =
  | {
      readonly command: string;
      readonly args?: readonly string[];
      readonly env?: Readonly<Record<string, string>>;
      readonly cwd?: string;
    }
  | { readonly url: string; readonly headers?: Readonly<Record<string, string>> };

/**
 * A finished turn, in a form that only its backend understands. It never changes, so two runs may start from it.
 * A backend that cannot fork a conversation ends the second as `conversation_lost`.
 */
export interface Checkpoint {
  readonly state: Uint8Array;
  /** Content-addressed data that this run added. What earlier runs of the conversation added is not repeated. */
  readonly blobs: ReadonlyMap<string, Uint8Array>;
}

export interface Resume {
  readonly state: Uint8Array;
  /** Reads what any earlier run of the conversation added. */
  blob(id: string): Promise<Uint8Array | undefined>;
}

/** The result of a call, or the verdict on a `permission`. */
export interface Answer extends ToolResult {
  /** For a `grep` that is allowed, the absolute paths of the files and folders that it has to pass over. */
  readonly leaveOut?: readonly string[] | undefined;
}

export interface Run {
  /** In upstream's order, closed by exactly one `Ending`. Never throws. Read once, and without pause. */
  readonly events: AsyncIterableIterator<RunEvent>;
  /** Does nothing for a call that is unknown or already answered, or once the run has ended. */
  answer(callId: string, result: Answer): void;
  /** Stops the work upstream. Unless the run has ended already, it ends promptly as `cancelled`. */
  cancel(): void;
}

export interface Delta {
  readonly type: "text" | "reasoning";
  readonly text: string;
}

/** A page that a search found. */
export interface Source {
  readonly title: string;
  readonly url: string;
}

/** A web search that upstream has finished. What the route does not show is left out, and never made up. */
export interface Search {
  readonly type: "search";
  readonly query?: string | undefined;
  readonly sources?: readonly Source[] | undefined;
  readonly failed?: boolean | undefined;
}

/** Upstream's own tools at work in a workspace. A call is announced before anything else is said of it. */
export type BuiltinEvent =
  | { readonly type: "builtin-started"; readonly call: ToolCall }
  | {
      readonly type: "builtin-finished";
      readonly callId: string;
      readonly result: ToolResult;
      /** The run ended before the answer to its last request for permission had reached it, so that was not done. */
      readonly isUnanswered?: true;
    };

export type RunEvent =
  | Delta
  | Search
  /** A call to one of the request's tools, by its declared name and upstream's id. It waits for `answer`. */
  | { readonly type: "call"; readonly call: ToolCall }
  | BuiltinEvent
  /**
   * The built-in call `builtinId` is about to do this, and waits for `answer`: an error result denies it, with its
   * text as the reason, and any other allows it. One call may ask more than once, as an edit reads and then writes.
   */
  | { readonly type: "permission"; readonly call: ToolCall; readonly builtinId: string }
  /** How many calls this step makes. It may come before them, after them or never, and may be too high. */
  | { readonly type: "batch"; readonly count: number }
  /** The model asked for one of upstream's own tools, and was refused. */
  | { readonly type: "refusal"; readonly tool: string }
  /** Upstream is at work on something that we do not show, which `isCall` if it is a tool. A heartbeat is not progress. */
  | { readonly type: "progress"; readonly isCall?: boolean }
  /** What one model call used. For a step that made calls, it comes after their answers. */
  | { readonly type: "usage"; readonly usage: Usage }
  /** What the whole run used and, on a route that says so at once, what it cost. */
  | { readonly type: "total"; readonly usage: Usage; readonly bill?: Bill | undefined }
  /** How full upstream says the context is. A figure that it did not give is 0. */
  | { readonly type: "context"; readonly used: number; readonly window: number }
  | Ending;

export type Ending =
  | { readonly type: "completed"; readonly checkpoint?: Checkpoint | undefined }
  | { readonly type: "cancelled" }
  /** `accepted` is false only if upstream cannot have begun the work, so that another attempt repeats nothing. */
  | { readonly type: "failed"; readonly error: CaretgateError; readonly accepted: boolean };
