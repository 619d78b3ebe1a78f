// Reads from the gateway, through TanStack Query.
import {
  notifyManager,
  type Query,
  QueryClient,
  skipToken,
  type UseQueryResult,
  useQuery,
} from "@tanstack/react-query";
import { useSyncExternalStore } from "react";
import { ApiError, requestJson, token } from "./api.ts";
import { useStored } from "./stored.ts";

/** How long a read may go unanswered before it counts as failed. */
const READ_TIMEOUT_MS = 20_000;

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // The next poll is the retry.
      retry: false,
      // An answer is dropped with the last component that shows it, so none is shown old, or to the next person.
      gcTime: 0,
      // A gateway on this machine answers while the browser is offline.
      networkMode: "always",
      // The tab's title counts approvals while the tab is hidden.
      refetchIntervalInBackground: true,
    },
  },
});

/** The last good answer stays in `data` while a later attempt fails. */
export type Resource<T> = Partial<Pick<UseQueryResult<T>, "data" | "error">>;

/** Reads `path`, if there is one, and again every `everyMs` until the gateway says that there is no such thing. */
export function useResource<T>(path: string | undefined, everyMs?: number): Resource<T> {
  const { data, error } = useQuery({
    // Another tab may sign in as someone else.
    queryKey: [useStored(token), path],
    queryFn: path ? ({ signal }) => read<T>(path, signal) : skipToken,
    refetchInterval: ({ state }) => !isNotFound(state.error) && everyMs,
  });
  return { data, error };
}

/** Makes every query on the page ask again now. */
export function refresh(): void {
  void queryClient.invalidateQueries();
}

export function isNotFound(error: unknown): boolean {
  return error instanceof ApiError && error.status === 404;
}

/** The state of the oldest answer on the page whose polling has failed, if there is one. */
export function useStalest(): Query["state"] | undefined {
  return useSyncExternalStore(subscribe, () =>
    queryClient
      .getQueryCache()
      .findAll({ type: "active" })
      .map(({ state }) => state)
      .filter(({ data, error }) => data !== undefined && error && !isNotFound(error))
      .sort((a, b) => a.dataUpdatedAt - b.dataUpdatedAt)
      .at(0),
  );
}

function subscribe(onChange: () => void): () => void {
  return queryClient.getQueryCache().subscribe(notifyManager.batchCalls(onChange));
}

function read<T>(path: string, cancel: AbortSignal): Promise<T> {
  return requestJson("GET", path, { signal: AbortSignal.any([cancel, AbortSignal.timeout(READ_TIMEOUT_MS)]) });
}
