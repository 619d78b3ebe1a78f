import { useEffect, useState } from "react";
import { requestJson } from "./api.ts";

/** The last good answer stays in `data` while a later attempt fails. */
export interface Query<T> {
  readonly data?: T | undefined;
  readonly error?: Error;
}

const REFRESH = "caretgate:refresh";

/** Makes every query on the page ask again now. */
export function refresh(): void {
  dispatchEvent(new Event(REFRESH));
}

/** Reads `path`, if there is one, and again `everyMs` after each answer. */
export function useQuery<T>(path: string | undefined, everyMs?: number): Query<T> {
  const [state, setState] = useState<Query<T> & { readonly path?: string }>({});

  useEffect(() => {
    if (!path) return;
    let timer: number | undefined;
    let attempt = new AbortController();

    const stop = (): void => {
      clearTimeout(timer);
      attempt.abort();
    };
    const load = async (): Promise<void> => {
      stop();
      attempt = new AbortController();
      const { signal } = attempt;
      const result = await requestJson<T>("GET", path, { signal }).then(
        (data) => ({ data }),
        (error: Error) => ({ error }),
      );
      if (signal.aborted) return;
      setState((last) => ({ path, data: last.path === path ? last.data : undefined, ...result }));
      if (everyMs) timer = window.setTimeout(load, everyMs);
    };

    void load();
    addEventListener(REFRESH, load);
    return () => {
      stop();
      removeEventListener(REFRESH, load);
    };
  }, [path, everyMs]);

  return state.path === path ? state : {};
}
