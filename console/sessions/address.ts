import { withQuery } from "../lib/route.ts";

const LIST_PARAMS = ["q", "agent", "status", "page"] as const;

export type ListParams = { readonly [Name in (typeof LIST_PARAMS)[number]]?: string };

/** The address of a session, or of the page without one. The list keeps its search, its filters and its page. */
export function addressOf(id?: string, change: ListParams = {}): string {
  const now = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  const params = Object.fromEntries(LIST_PARAMS.map((name) => [name, change[name] ?? now.get(name) ?? ""]));
  return withQuery(id ? `#/sessions/${id}` : "#/sessions", params);
}
