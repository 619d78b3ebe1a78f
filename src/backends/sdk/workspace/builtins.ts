import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import { isDeepStrictEqual } from "node:util";
import type { Answer, WorkspaceSession } from "../../../core/backend.ts";
import { type ToolResult, textOf } from "../../../core/transcript.ts";
import { ABANDONED, type RunLink, type ToolUpdate } from "../environment.ts";
import { type Action, type Base, displayedAction, hookedAction, pinned } from "./calls.ts";
import { deny, type HookPayload, type HookReply } from "./hooks.ts";
import { keepAsGiven } from "./new-files.ts";
import { withoutRedirects } from "./redirects.ts";
import { displayedResult, textResult } from "./results.ts";
import { watchSavedOutput } from "./saved-output.ts";
import { Searches } from "./searches.ts";

/** One built-in call, which we may hear of from display updates, from hooks, or from both in either order. */
interface Builtin {
  readonly id: string;
  readonly action: Action;
  state: "unannounced" | "running" | "finished";
  displayed: boolean;
  asked: boolean;
  openQuestions: number;
  /** It has been allowed to do more than read. */
  mayHaveActed?: boolean;
  denial?: ToolResult;
  afterWrite?: (() => Promise<void>) | undefined;
  withSavedOutput?: (result: ToolResult) => ToolResult;
}

const ALLOW: HookReply = { permission: "allow" };

/** Joins one run's hooks and display updates into one account of each built-in call, and asks for its verdicts. */
export class Builtins {
  /** Is told of a call that failed without its hook having asked, as every call does if the hook cannot run. */
  onUnasked: (() => void) | undefined;
  readonly #base: Base;
  readonly #session: WorkspaceSession | undefined;
  readonly #run: RunLink;
  /** The SDK's project folder, if the run has one of its own. */
  readonly #project: string | undefined;
  readonly #searches: Searches;
  /** The step's calls, under each id that they go by. A shell's or an MCP tool's hook has an id of its own. */
  readonly #calls = new Map<string, Builtin>();
  /** The ids of earlier steps' calls, since upstream may repeat an update. */
  readonly #past = new Set<string>();
  /** How many calls to the request's own tools have passed the hook and not finished. */
  #ownCallsAsked = 0;

  constructor(root: string, run: RunLink, project: string | undefined, session: WorkspaceSession | undefined) {
    this.#project = project;
    this.#base = { root, home: session?.home ?? homedir() };
    this.#session = session;
    this.#run = run;
    this.#searches = new Searches(root);
  }

  onUpdate({ type, callId, toolCall }: ToolUpdate): void {
    const action = displayedAction(toolCall, this.#base);
    const isCompleted = type === "tool-call-completed";
    if (!action && isCompleted && --this.#ownCallsAsked < 0) this.onUnasked?.();
    if (!action || this.#past.has(callId)) return;
    const call = this.#find(callId, action, ({ displayed }) => !displayed);
    call.displayed = true;
    if (isCompleted && !call.asked && displayedResult(toolCall).isError) this.onUnasked?.();
    if (isCompleted) this.#finish(call, displayedResult(toolCall));
    // An edit's update does not say what it writes, and its hook will.
    else if (action.name !== "edit") this.#announce(call, action);
  }

  async onHook(payload: HookPayload): Promise<HookReply> {
    const action = hookedAction(payload, this.#base);
    if (!action) {
      this.#ownCallsAsked = Math.max(0, this.#ownCallsAsked) + 1;
      return ALLOW;
    }
    const { hook_event_name: event, tool_use_id: id, tool_output: output = "", error_message: error } = payload;
    if (event === "preToolUse" || event === "beforeMCPExecution") return this.#decide(id, action);
    const call = this.#calls.get(id);
    if (action.name === "write") await call?.afterWrite?.();
    else if (call) this.#finish(call, textResult(error ?? output, event === "postToolUseFailure"));
    return ALLOW;
  }

  /** Finishes the calls whose results upstream did not display. */
  endStep(): void {
    for (const [id, call] of this.#calls) {
      if (call.state !== "finished" && (call.displayed || call.openQuestions > 0)) continue;
      this.#finish(call, textResult("Cursor did not report the result.", false));
      this.#calls.delete(id);
      this.#past.add(id);
    }
  }

  /** Finishes every call that is still open. */
  endRun(): void {
    this.#searches.close();
    for (const call of this.#calls.values()) {
      this.#finish(call, textResult("The run ended before this call reported its result.", true));
    }
  }

  async #decide(id: string, action: Action): Promise<HookReply> {
    const call = this.#find(id, action, ({ asked, state }) => !asked && state !== "finished");
    call.asked = true;
    this.#announce(call, call.action.name === "edit" && action.name === "write" ? action : call.action);
    call.openQuestions++;
    const verdict: Answer =
      action.name === "writeShellStdin"
        ? textResult("Input to a running shell cannot be checked. Run a new command instead.", true)
        : await this.#run.ask({ type: "permission", call: { id: randomUUID(), ...action }, builtinId: call.id });
    call.openQuestions--;
    if (!verdict.isError) {
      if (verdict.leaveOut) this.#searches.leaveOut(String(action.input.pattern), verdict.leaveOut);
      call.mayHaveActed ||= action.name !== "read";
      call.afterWrite = keepAsGiven(action);
      if (this.#project && /^(shell$|mcp:)/.test(action.name)) call.withSavedOutput = watchSavedOutput(this.#project);
      return { permission: "allow", updated_input: await this.#updatedInput(action) };
    }
    call.denial = verdict;
    if (!call.displayed) this.#finish(call, verdict);
    return deny(textOf(verdict.content));
  }

  async #updatedInput(action: Action): Promise<Record<string, string> | undefined> {
    const { name, input } = action;
    const session = this.#session;
    if (name === "fetch" && session?.followsRedirects === false) return { url: withoutRedirects(String(input.url)) };
    if (name !== "shell" || !session) return pinned(action);
    return { ...pinned(action), command: await session.lineFor(String(input.command), String(input.cwd)) };
  }

  /**
   * Finds the call that a hook or a display update is about: by id, or else the likeliest call that has been seen only
   * by the other of the two. Otherwise it makes a new one.
   */
  #find(id: string, action: Action, isUnpaired: (call: Builtin) => boolean): Builtin {
    const known = this.#calls.get(id);
    if (known) return known;
    const alike = [...this.#calls.values()].filter((call) => call.action.name === action.name && isUnpaired(call));
    const call = alike.find((other) => isDeepStrictEqual(other.action.input, action.input)) ??
      alike.find(({ state }) => state !== "finished") ?? {
        id: this.#past.has(id) ? randomUUID() : id,
        action,
        state: "unannounced",
        displayed: false,
        asked: false,
        openQuestions: 0,
      };
    this.#calls.set(id, call);
    return call;
  }

  #announce(call: Builtin, action: Action): void {
    if (call.state !== "unannounced") return;
    call.state = "running";
    this.#run.emit({ type: "builtin-started", call: { id: call.id, ...action } });
  }

  #finish(call: Builtin, result: ToolResult): void {
    if (call.state === "finished") return;
    this.#announce(call, call.action);
    call.state = "finished";
    this.#run.emit({
      type: "builtin-finished",
      callId: call.id,
      result: call.denial ?? call.withSavedOutput?.(result) ?? result,
      ...(!call.mayHaveActed && (call.denial === ABANDONED || call.openQuestions > 0) && { isUnanswered: true }),
    });
  }
}
