import type { ReactNode } from "react";
import type { RequestList } from "../../src/server/console/api.ts";
import { ApiError, request } from "../lib/api.ts";
import { endOfDay, startOfDay, TIME_ZONE } from "../lib/dates.ts";
import { useResource } from "../lib/queries.ts";
import { navigate, withQuery } from "../lib/route.ts";
import { useAction } from "../lib/use-action.ts";
import { Icon } from "../ui/icon.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Problem } from "../ui/states.tsx";
import { FILTER_NAMES, type Filter, Filters } from "./filters.tsx";
import { Table } from "./table.tsx";
import { Timeline } from "./timeline.tsx";

const PAGE_SIZE = 50;
const TIMELINE_SIZE = 200;

export function Requests({ params }: { readonly params: URLSearchParams }): ReactNode {
  const { conversation, before } = Object.fromEntries(params);
  const filter: Filter = {
    ...Object.fromEntries(FILTER_NAMES.map((name) => [name, params.get(name) ?? ""])),
    conversation,
  };
  const limit = conversation ? TIMELINE_SIZE : PAGE_SIZE;
  const badDate = [filter.from, filter.to].find((date) => date && Number.isNaN(startOfDay(date)));
  // One more than is shown tells whether there is an older page.
  const path = withQuery("/console/api/requests", { ...queryOf(filter), before, limit: String(limit + 1) });
  const query = useResource<RequestList>(badDate ? undefined : path, 2000);
  const { isBusy, error, run } = useAction();
  const requests = query.data?.requests.slice(0, limit) ?? [];
  const oldest = query.data?.requests[limit] && requests.at(-1);
  const isAddressWrong = !!badDate || (query.error instanceof ApiError && query.error.status === 400);

  function content(): ReactNode {
    if (requests.length > 0) return conversation ? <Timeline requests={requests} /> : <Table requests={requests} />;
    return params.size > 0 ? (
      <Empty icon="requests" title="No requests match">
        <a href="#/requests">Show all requests</a>
      </Empty>
    ) : (
      <Empty icon="requests" title="No requests yet">
        <a href="#/overview">Connect a client</a>, and each request appears here as it ends.
      </Empty>
    );
  }

  return (
    <Page
      title={conversation ? `Conversation ${conversation.slice(-6)}` : "Requests"}
      lead={
        conversation ? (
          <a href="#/requests">All requests</a>
        ) : (
          `Yours, as they are made. Times are in ${TIME_ZONE}, and a ~ marks an estimate.`
        )
      }
      actions={
        <button
          type="button"
          className="button"
          disabled={isBusy || !!badDate}
          onClick={() => run(() => exportCsv(filter))}
        >
          <Icon name="download" /> {isBusy ? "Exporting" : "Export CSV"}
        </button>
      }
    >
      <Problem>{error?.message}</Problem>
      {!conversation && (
        <Filters filter={filter} requests={requests} onChange={(next) => navigate(withQuery("#/requests", next))} />
      )}
      {isAddressWrong ? (
        <Empty icon="requests" title="This address is not valid">
          It may have been mistyped or cut short. <a href="#/requests">Show all requests</a>
        </Empty>
      ) : (
        <Loaded query={query}>{content}</Loaded>
      )}
      <nav className="row" aria-label="Paging">
        {before && (
          <a className="button" href={withQuery("#/requests", filter)}>
            Newest
          </a>
        )}
        {oldest && (
          <a className="button" href={withQuery("#/requests", { ...filter, before: `${oldest.at}.${oldest.id}` })}>
            Older
          </a>
        )}
      </nav>
    </Page>
  );
}

/** The gateway takes times where the address has dates. Both dates are included. */
function queryOf({ from, to, ...fields }: Filter): Filter {
  return { ...fields, since: from && String(startOfDay(from)), until: to && String(endOfDay(to)) };
}

/** A plain link could not carry the token. */
async function exportCsv(filter: Filter): Promise<void> {
  const response = await request("GET", withQuery("/console/api/requests.csv", queryOf(filter)));
  const file = await response.blob().catch(() => {
    throw new Error("The export broke off, so nothing was saved. Try again.");
  });
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: "caretgate-requests.csv" }).click();
  URL.revokeObjectURL(href);
}
