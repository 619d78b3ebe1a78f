import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Search } from "../../core/backend.ts";
import { PROVIDER } from "./tool-server.ts";

/** The kinds of built-in that the deny rules stop, without a question to us. */
const DENIED_BY_RULE = ["read", "edit", "delete", "execute"];

/** A web search has the kind of a search of files, and only its title tells them apart. That may quote the query. */
const WEB_SEARCH = /^web search\b(?:: "(.+)"$)?/is;

interface Sighting {
  kind: string;
  title?: string | undefined;
  provider?: unknown;
  refused?: true;
}

/** Follows a run's tool calls, to tell the client's tools from all others. A title never makes a call the client's. */
export class Permissions {
  readonly #calls = new Map<string, Sighting>();
  readonly #onRefusal: (tool: string) => void;
  readonly #webSearch: boolean;

  constructor(webSearch: boolean, onRefusal: (tool: string) => void) {
    this.#webSearch = webSearch;
    this.#onRefusal = onRefusal;
  }

  /** Gives the web search that this update finishes, if it finishes one. */
  observe(update: ToolCallUpdate): Search | undefined {
    const call = this.#note(update);
    if (DENIED_BY_RULE.includes(call.kind)) this.#refuse(call);
    if (update.status !== "completed" && update.status !== "failed") return undefined;
    this.#calls.delete(update.toolCallId);
    if (call.refused || !this.#isAllowedSearch(call)) return undefined;
    const { error, rejected } = Object(update.rawOutput);
    const query = WEB_SEARCH.exec(call.title ?? "")?.[1];
    return { type: "search", query, ...((update.status === "failed" || error || rejected) && { failed: true }) };
  }

  /** Allows the client's tools, and web search if the run may. It never picks an "always" option, which would save a rule. */
  decide({ toolCall, options }: RequestPermissionRequest): RequestPermissionResponse {
    const call = this.#note(toolCall);
    const isOurs = call.kind === "other" && call.provider === PROVIDER;
    const isAllowed = !call.refused && (isOurs || this.#isAllowedSearch(call));
    if (!isAllowed) this.#refuse(call);
    const option = options.find(({ kind }) => kind === (isAllowed ? "allow_once" : "reject_once"));
    return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
  }

  #isAllowedSearch({ kind, title = "" }: Sighting): boolean {
    return this.#webSearch && kind === "search" && WEB_SEARCH.test(title);
  }

  #note({ toolCallId, kind, title, rawInput }: ToolCallUpdate): Sighting {
    const call = this.#calls.get(toolCallId) ?? { kind: "other" };
    this.#calls.set(toolCallId, call);
    if (kind && kind !== "other") call.kind = kind;
    call.title = title ?? call.title;
    call.provider = Object(rawInput).providerIdentifier ?? call.provider;
    return call;
  }

  #refuse(call: Sighting): void {
    if (!call.refused) this.#onRefusal(call.kind === "execute" ? "shell" : call.kind);
    call.refused = true;
  }
}
