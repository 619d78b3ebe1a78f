import { useSyncExternalStore } from "react";

/** The address after the hash: `#/page/id?params`. */
export interface Route {
  readonly page: string;
  readonly id: string | undefined;
  readonly params: URLSearchParams;
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [, page = "", id, query] = /^#\/(\w*)(?:\/([\w-]+))?(?:\?(.*))?/.exec(hash) ?? [];
  return { page, id, params: new URLSearchParams(query) };
}

/** The path with a query of those parameters that have a value. */
export function withQuery(path: string, params: Readonly<Record<string, string | undefined>>): string {
  const query = new URLSearchParams(Object.entries(params).filter((pair): pair is [string, string] => !!pair[1]));
  return query.size > 0 ? `${path}?${query}` : path;
}

function subscribe(onChange: () => void): () => void {
  addEventListener("hashchange", onChange);
  return () => removeEventListener("hashchange", onChange);
}
