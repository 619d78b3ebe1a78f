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

interface Param<T extends string> {
  readonly value: T;
  readonly options: readonly { readonly value: T; readonly label: string }[];
  readonly onChange: (value: T) => void;
}

/** A choice that is kept in the address, so that a reload or a link has it too. Unknown values give `usual`. */
export function useParam<T extends string>(name: string, options: Param<T>["options"], usual: NoInfer<T>): Param<T> {
  const { page, id, params } = useRoute();
  const path = `#/${page}${id ? `/${id}` : ""}`;
  return {
    value: options.find(({ value }) => value === params.get(name))?.value ?? usual,
    options,
    onChange: (value) => navigate(withQuery(path, { ...Object.fromEntries(params), [name]: value })),
  };
}

/** Changes the address in place, and draws the page for it at once, which a controlled field needs. */
export function navigate(address: string): void {
  const oldURL = location.href;
  history.replaceState(null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange", { oldURL }));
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
