import type { AgentOptions, CursorAgentPlatform, ToolCallCompletedUpdate, ToolCallStartedUpdate } from "@cursor/sdk";
import type { RunEvent } from "../../core/backend.ts";
import type { CaretgateError } from "../../core/error.ts";
import { type ToolResult, textPart } from "../../core/transcript.ts";

export type ToolUpdate = ToolCallStartedUpdate | ToolCallCompletedUpdate;
export type Question = Extract<RunEvent, { type: "call" | "permission" }>;

export const ABANDONED: ToolResult = { content: [textPart("The run has ended.")], isError: true };

/** What an environment may do with its run. */
export interface RunLink {
  emit(event: RunEvent): void;
  /** Resolves with the answer, or with `ABANDONED` once the run has ended. */
  ask(question: Question): Promise<ToolResult>;
  steer(text: string): void;
  /** Ends the run. */
  fail(error: CaretgateError): void;
}

/** Where one run's built-in tools land: on a virtual tree that refuses them, or in a workspace behind a gate. */
export interface ToolEnvironment {
  /** Instructions that no rule carries. Unless they replace the system prompt, they lead the history and stay in it. */
  readonly lead: string | undefined;
  /** Prepares one attempt. */
  enter(agentId: string): Promise<AgentSetup>;
  onToolUpdate(update: ToolUpdate): void;
  /** Every call of the step has had its result. */
  onStepEnd?(): void;
  /** Holds back the end of a turn that it may yet fail. */
  beforeEnd?(): Promise<void>;
}

export interface AgentSetup {
  readonly sdk: CursorAgentPlatform;
  /** The folder that `sdk` was made for, under which it looks its agents up. */
  readonly cwd: string;
  /** All but the model and the request's own tools. */
  readonly options: AgentOptions;
  /** Makes later attempts start from a new set-up, for when the SDK remembers a failure. */
  retire(): Promise<void>;
  leave?(): void;
}
