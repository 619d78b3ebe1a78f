// Whether a request may search the web, and what its client sees until it has.
import type { Output, Prompt } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";
import { denial } from "../policy/enforce.ts";
import type { Policy } from "../policy/policy.ts";
import type { DeltaListener } from "./reply/read-reply.ts";

export interface SearchServices {
  /** Whether a request that declares a search tool gets upstream's. */
  readonly webSearch: boolean;
  readonly policy?: Policy | undefined;
}

/** Upstream does not ask before each search on every route, so the policy judges the tool, and never a query. */
const SEARCH_USE = { tool: "web_search", args: {}, kind: "builtin" } as const;

/** Says whether a prompt that declares a search tool may use it. Rejects if it must, and may not. */
export async function maySearch(
  { webSearch, policy }: SearchServices,
  prompt: Prompt,
  caller: string,
): Promise<boolean> {
  const verdict = webSearch ? await policy?.beforeTool(SEARCH_USE, { caller }) : undefined;
  if (webSearch && verdict?.action !== "deny") return true;
  if (prompt.webSearch !== "required") return false;
  // Not `forbidden`: clients take a 403 for a bad key.
  throw new CaretgateError(
    "invalid_request",
    verdict
      ? denial("Web search", verdict)
      : "This request needs a web search, which Caretgate's webSearch setting turns off.",
  );
}

/** Holds a reply back until a search has succeeded, so that a client never takes the model's guess for results. */
export function afterSearch(listener: DeltaListener): DeltaListener {
  let held: Output[] | undefined = [];
  return (output) => {
    if (!held) return listener(output);
    held.push(output);
    if (output.type !== "search" || output.failed) return undefined;
    const backlogs = held.map((earlier) => listener(earlier));
    held = undefined;
    return backlogs.at(-1);
  };
}
