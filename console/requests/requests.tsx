import type { ReactNode } from "react";
import type { RequestList } from "../../src/server/console/api.ts";
import { request } from "../lib/api.ts";
import { useResource } from "../lib/queries.ts";
import { withQuery } from "../lib/route.ts";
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
  const path = withQuery("/console/api/requests", { ...filter, before, limit: String(limit) });
  const query = useResource<RequestList>(path, 2000);
  const { isBusy, error, run } = useAction();
  const requests = query.data?.requests ?? [];
  const oldest = requests[limit - 1];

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
        conversation ? <a href="#/requests">All requests</a> : "The ledger, as it is written. A ~ marks an estimate."
      }
      actions={
        <button type="button" className="button" disabled={isBusy} onClick={() => run(() => exportCsv(filter))}>
          <Icon name="download" /> Export CSV
        </button>
      }
    >
      <Problem>{error?.message}</Problem>
      {!conversation && (
        <Filters
          filter={filter}
          requests={requests}
          onChange={(next) => location.assign(withQuery("#/requests", next))}
        />
      )}
      <Loaded query={query}>{content}</Loaded>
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

/** A plain link could not carry the token. */
async function exportCsv(filter: Filter): Promise<void> {
  const response = await request("GET", withQuery("/console/api/requests.csv", filter));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: "caretgate-requests.csv" }).click();
  URL.revokeObjectURL(href);
}
