import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { PROVIDER } from "./tool-server.ts";

/** The kinds of built-in that the deny rules stop, without a question to us. */
const DENIED_BY_RULE = ["read", "edit", "delete", "execute"];

interface Sighting {
  kind: string;
  provider?: unknown;
  refused?: true;
}

/** Follows a run's tool calls, to tell the client's tools from all others. A title proves nothing, and is not read. */
export class Permissions {
  readonly #calls = new Map<string, Sighting>();
  readonly #onRefusal: (tool: string) => void;

  constructor(onRefusal: (tool: string) => void) {
    this.#onRefusal = onRefusal;
  }

  observe(update: ToolCallUpdate): void {
    const call = this.#note(update);
    if (DENIED_BY_RULE.includes(call.kind)) this.#refuse(call);
    if (update.status === "completed" || update.status === "failed") this.#calls.delete(update.toolCallId);
  }

  /** Allows the client's tools and refuses all others. It never picks an "always" option, which would save a rule. */
  decide({ toolCall, options }: RequestPermissionRequest): RequestPermissionResponse {
    const call = this.#note(toolCall);
    const isOurs = call.kind === "other" && call.provider === PROVIDER && !call.refused;
    if (!isOurs) this.#refuse(call);
    const option = options.find(({ kind }) => kind === (isOurs ? "allow_once" : "reject_once"));
    return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
  }

  #note({ toolCallId, kind, rawInput }: ToolCallUpdate): Sighting {
    const call = this.#calls.get(toolCallId) ?? { kind: "other" };
    this.#calls.set(toolCallId, call);
    if (kind && kind !== "other") call.kind = kind;
    call.provider = Object(rawInput).providerIdentifier ?? call.provider;
    return call;
  }

  #refuse(call: Sighting): void {
    if (!call.refused) this.#onRefusal(call.kind === "execute" ? "shell" : call.kind);
    call.refused = true;
  }
}
