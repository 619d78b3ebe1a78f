import type { RequestPermissionRequest, RequestPermissionResponse, SessionUpdate } from "@agentclientprotocol/sdk";
import { Channel } from "../../core/async/channel.ts";
import type { Delta, Ending, Run, RunEvent, RunRequest } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import type { JsonObject, ToolResult } from "../../core/transcript.ts";
import type { Failure } from "../cursor/errors.ts";
import type { Prompt } from "../cursor/history.ts";
import { explainRejection } from "../cursor/limits.ts";
import { Calls, type CallTiming } from "./calls.ts";
import type { Listener } from "./connection.ts";
import type { Environment } from "./environment.ts";
import { agentError, failureIn } from "./failure.ts";
import { Permissions } from "./permissions.ts";
import type { Pool } from "./pool.ts";
import { promptFor } from "./prompt.ts";
import type { Session } from "./session.ts";

interface RunOptions extends CallTiming {
  readonly env: Environment;
}

const TOOLS_IGNORED =
  "Cursor's CLI never asked for this request's tools, so the model cannot call them. Older builds ignore the MCP " +
  'servers that an ACP client gives them: run "agent update". A team\'s policy can also block MCP servers.';

/** One turn of a session. Unless the turn completes, the session ends with it. */
export class AcpRun implements Run, Listener {
  readonly events = new Channel<RunEvent>();
  readonly ended: Promise<void>;
  readonly #pool: Pool;
  readonly #env: Environment;
  readonly #request: RunRequest;
  readonly #calls: Calls;
  readonly #permissions: Permissions;
  #session: Session | undefined;
  /** The latest chunk of text, if it reads as a failure. It is one only if the turn ends with it. */
  #suspect: { readonly text: string; readonly failure: Failure } | undefined;
  #prompted = false;
  #answered = false;

  constructor(pool: Pool, options: RunOptions, request: RunRequest) {
    this.#pool = pool;
    this.#env = options.env;
    this.#request = request;
    this.#calls = new Calls(options, (event) => this.#output(event));
    this.#permissions = new Permissions(request.webSearch ?? false, (tool) =>
      this.events.push({ type: "refusal", tool }),
    );
    this.ended = this.#run().catch((caught: unknown) => this.#fail(CaretgateError.from(caught)));
  }

  answer(callId: string, result: ToolResult): void {
    if (!this.events.closed) this.#calls.answer(callId, result);
  }

  cancel(): void {
    this.#end({ type: "cancelled" });
  }

  onUpdate(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        if (update.content.type === "text") this.#say({ type: "text", text: update.content.text });
        break;
      case "agent_thought_chunk":
        if (update.content.type === "text") this.#say({ type: "reasoning", text: update.content.text });
        break;
      case "tool_call":
      case "tool_call_update": {
        const search = this.#permissions.observe(update);
        if (search) this.#output(search);
        else this.events.push({ type: "progress", isCall: update.sessionUpdate === "tool_call" });
        break;
      }
      case "plan":
        this.events.push({ type: "progress" });
        break;
      case "usage_update":
        this.events.push({ type: "context", used: update.used, window: update.size });
        break;
    }
  }

  onPermission(request: RequestPermissionRequest): RequestPermissionResponse {
    return this.#permissions.decide(request);
  }

  onCall(name: string, input: JsonObject, signal: AbortSignal): Promise<ToolResult> {
    return this.#calls.request(name, input, signal);
  }

  async #run(): Promise<void> {
    const { tools, choice, resume } = this.#request;
    let prompt = promptFor(this.#request);
    const session = resume ? this.#pool.resume(resume, tools) : this.#pool.take(tools);
    this.#session = session;
    await session.choose(choice);
    if (this.events.closed) return;
    if (!resume) this.#pool.warm(tools);
    session.listener = this;
    this.#prompted = true;

    for (;;) {
      const stopReason = await session.prompt(prompt);
      if (this.#suspect) throw this.#explain(this.#suspect.failure, prompt);
      if (stopReason === "cancelled") throw new CaretgateError("upstream", "Cursor's CLI cancelled the turn.");
      if (session.ignoresTools) throw toolsIgnored();
      const messages = await session.whileAlive(this.#calls.uncollected());
      if (messages.length === 0) break;
      prompt = promptFor({ ...this.#request, system: "", messages });
    }
    if (!this.events.closed) this.#end({ type: "completed", checkpoint: this.#pool.keep(session) });
  }

  #say(delta: Delta): void {
    if (delta.text === "") return;
    const failure = delta.type === "text" ? failureIn(delta.text) : undefined;
    if (failure) {
      this.#clearSuspect();
      this.#suspect = { text: delta.text, failure };
    } else {
      this.#output(this.#calls.isDeferring ? { type: "progress" } : delta);
    }
  }

  #output(event: RunEvent): void {
    if (this.#session?.ignoresTools) this.#fail(toolsIgnored());
    this.#clearSuspect();
    this.#answered = true;
    this.events.push(event);
  }

  #clearSuspect(): void {
    if (this.#suspect) this.events.push({ type: "text", text: this.#suspect.text });
    this.#suspect = undefined;
  }

  #explain(failure: Failure, { text }: Prompt): CaretgateError {
    const error = agentError(failure, this.#env);
    if (this.#answered) return error;
    return explainRejection({ error, failure, request: this.#request, text, earlierTokens: 0 });
  }

  /** Ends the run as failed. The agent does not say how far a prompt got, so any that was sent counts as accepted. */
  #fail(error: CaretgateError): void {
    this.#end({ type: "failed", error, accepted: this.#prompted });
  }

  #end(ending: Ending): void {
    if (this.events.closed) return;
    this.events.close(ending);
    this.#calls.pause();
    if (!this.#session) return;
    this.#session.listener = undefined;
    if (ending.type !== "completed") this.#session.close();
  }
}

function toolsIgnored(): CaretgateError {
  return new CaretgateError("upstream", TOOLS_IGNORED, { retryable: false });
}
