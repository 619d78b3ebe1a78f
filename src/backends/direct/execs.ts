import { randomUUID } from "node:crypto";
import { toJson } from "@bufbuild/protobuf";
import { ValueSchema } from "@bufbuild/protobuf/wkt";
import { LRUCache } from "lru-cache";
import type { RunEvent } from "../../core/backend.ts";
import type { Json, ToolResult } from "../../core/transcript.ts";
import type { ExecServerMessage } from "../../wire/gen/agent/v1/exec_pb.ts";
import type { McpArgs } from "../../wire/gen/agent/v1/mcp_pb.ts";
import { encode } from "./link.ts";
import { type ExecResult, refuseExec } from "./refusals.ts";
import { imageBytes, type RequestContext } from "./request-context.ts";
import { SavedFiles } from "./saved-files.ts";

/** How many recent results are kept, to answer a call that Cursor delivers twice. */
const REMEMBERED_RESULTS = 32;

const CONTROLS = { streamClose: encodedControls("streamClose"), heartbeat: encodedControls("heartbeat") };

type Exec = Pick<ExecServerMessage, "id" | "execId">;

/** Answers every exec of one run: at once, or for a call when the client has. */
export class Execs {
  readonly #requestContext: RequestContext;
  readonly #send: (message: Uint8Array) => void;
  /** The execs that wait for each open call. */
  readonly #waiting = new Map<string, Exec[]>();
  readonly #answered = new Map<string, ToolResult>();
  readonly #files = new SavedFiles();

  constructor(requestContext: RequestContext, send: (message: Uint8Array) => void) {
    this.#requestContext = requestContext;
    this.#send = send;
  }

  serve({ id, execId, args }: ExecServerMessage): RunEvent | undefined {
    const exec = { id, execId };
    switch (args.case) {
      case "mcp":
        return this.#call(exec, args.value);
      case "requestContext":
        return this.#reply(exec, {
          case: args.case,
          value: { success: { requestContext: this.#requestContext.context() } },
        });
      case "mcpState":
        return this.#reply(exec, { case: args.case, value: this.#requestContext.mcpState() });
      case "listMcpResources":
        return this.#reply(exec, { case: args.case, value: { success: {} } });
      case undefined: {
        // An unknown exec may not come from the model, so it is declined without counting as a refused tool.
        const error = this.#requestContext.refusal;
        this.#send(encode({ case: "execControl", value: { control: { case: "throw", value: { id, error } } } }));
        return this.#control("streamClose", id);
      }
      default: {
        const served = this.#files.serve(args);
        if (served) return this.#reply(exec, served);
        this.#reply(exec, refuseExec(args, this.#requestContext.refusal));
        return { type: "refusal", tool: /^shell|Shell$/.test(args.case) ? "shell" : args.case };
      }
    }
  }

  /** Says whether the call was open. */
  answer(callId: string, result: ToolResult): boolean {
    const execs = this.#waiting.get(callId);
    if (!execs) return false;
    this.#waiting.delete(callId);
    this.#answered.set(callId, result);
    const [oldest = ""] = this.#answered.keys();
    if (this.#answered.size > REMEMBERED_RESULTS) this.#answered.delete(oldest);
    for (const exec of execs) this.#reply(exec, toSuccess(result));
    return true;
  }

  /** The server no longer wants this exec's result. Its call stays open, since it may be delivered again. */
  abort(id: number): void {
    for (const [callId, execs] of this.#waiting) {
      this.#waiting.set(
        callId,
        execs.filter((exec) => exec.id !== id),
      );
    }
  }

  heartbeat(): void {
    for (const execs of this.#waiting.values()) for (const { id } of execs) this.#control("heartbeat", id);
  }

  #call(exec: Exec, args: McpArgs): RunEvent | undefined {
    const name = this.#requestContext.declaredName(args);
    if (name === undefined) {
      const tool = args.toolName || args.name;
      const reason = `There is no tool named ${JSON.stringify(tool)}. ${this.#requestContext.refusal}`;
      this.#reply(exec, { case: "mcp", value: { result: { case: "error", value: { reason } } } });
      return { type: "refusal", tool };
    }
    if (args.approvalOnly)
      return this.#reply(exec, { case: "mcp", value: { result: { case: "approved", value: {} } } });
    const id = args.toolCallId || randomUUID();
    const result = this.#answered.get(id);
    if (result) return this.#reply(exec, toSuccess(result));
    const earlier = this.#waiting.get(id);
    this.#waiting.set(id, [...(earlier ?? []), exec]);
    if (earlier) return undefined;
    const entries = Object.entries(args.args).map(([key, value]) => [key, toJson(ValueSchema, value) as Json]);
    return { type: "call", call: { id, name, input: Object.fromEntries(entries) } };
  }

  #reply(exec: Exec, result: ExecResult): undefined {
    this.#send(encode({ case: "exec", value: { ...exec, result } }));
    return this.#control("streamClose", exec.id);
  }

  #control(kind: keyof typeof CONTROLS, id: number): undefined {
    this.#send(CONTROLS[kind].memo(id));
  }
}

/** A control message holds only its exec's number, and every run uses the same few. */
function encodedControls(kind: "streamClose" | "heartbeat"): LRUCache<number, Uint8Array> {
  return new LRUCache({
    max: 1000,
    memoMethod: (id) => encode({ case: "execControl", value: { control: { case: kind, value: { id } } } }),
  });
}

function toSuccess({ content, isError }: ToolResult): ExecResult {
  const parts = content.map((part) => ({
    content:
      part.type === "text"
        ? { case: "text" as const, value: { text: part.text } }
        : { case: "image" as const, value: imageBytes(part) },
  }));
  return { case: "mcp", value: { result: { case: "success", value: { content: parts, isError } } } };
}
