import { withQuery } from "../lib/route.ts";

/** The address of a session, or of the page without one. The list keeps its search and its page. */
export function addressOf(id?: string, change: { readonly q?: string; readonly page?: string } = {}): string {
  const now = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  const { q = now.get("q") ?? "", page = now.get("page") ?? "" } = change;
  return withQuery(id ? `#/sessions/${id}` : "#/sessions", { q, page });
}
