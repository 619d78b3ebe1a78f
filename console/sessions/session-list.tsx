import type { ReactNode } from "react";
import type { SessionInfo } from "../../src/agents/sessions/requests.ts";
import { fromNow } from "../lib/format.ts";
import { useResource } from "../lib/queries.ts";
import { navigate, useRoute, withQuery } from "../lib/route.ts";
import { Loaded } from "../ui/states.tsx";
import { addressOf } from "./address.ts";

const PAGE_SIZE = 50;
const MAX_SEARCH_LENGTH = 200;

const BADGES = {
  running: ["Running", "info"],
  queued: ["Queued", ""],
  waiting: ["Waiting", "warn"],
  stalled: ["Stalled", "bad"],
} as const;

export function SessionList(): ReactNode {
  const { id: current, params } = useRoute();
  const search = params.get("q")?.slice(0, MAX_SEARCH_LENGTH) ?? "";
  const page = Number(/^[1-9]\d{0,5}$/.exec(params.get("page") ?? "")?.[0] ?? 1);
  // One more than is shown says whether there is another page.
  const filter = { text: search.trim(), limit: `${PAGE_SIZE + 1}`, offset: `${(page - 1) * PAGE_SIZE}` };
  const query = useResource<{ sessions: readonly SessionInfo[] }>(withQuery("/v1/sessions", filter), 2000);

  const turnTo = (next: number, label: string): ReactNode => (
    <a className="button quiet" href={addressOf(current, { page: next > 1 ? `${next}` : "" })}>
      {label}
    </a>
  );
  const none = search.trim() ? "No title, key or id matches." : "Sessions that you start are listed here.";

  return (
    <>
      <input
        type="search"
        aria-label="Search sessions"
        placeholder="Search"
        maxLength={MAX_SEARCH_LENGTH}
        value={search}
        onChange={({ target }) => navigate(addressOf(current, { q: target.value, page: "" }))}
      />
      <Loaded query={query}>
        {({ sessions }) => (
          <nav aria-label="Your sessions">
            {page > 1 && turnTo(page - 1, "Newer")}
            {sessions.length === 0 && <p className="muted small">{page > 1 ? "There are no older sessions." : none}</p>}
            {sessions.slice(0, PAGE_SIZE).map((session) => (
              <Row key={session.id} session={session} isCurrent={session.id === current} />
            ))}
            {sessions.length > PAGE_SIZE && turnTo(page + 1, "Older")}
          </nav>
        )}
      </Loaded>
    </>
  );
}

function Row({ session, isCurrent }: { readonly session: SessionInfo; readonly isCurrent: boolean }): ReactNode {
  const { id, agent, title, channel, key, status, stalled, updatedAt } = session;
  const [label, tone] = status === "idle" ? [] : BADGES[stalled ? "stalled" : status];
  return (
    <a className="session" href={addressOf(id)} aria-current={isCurrent ? "page" : undefined}>
      <strong>{title}</strong>
      <span className="muted small">
        {label && <span className={`badge ${tone}`}>{label}</span>}{" "}
        {[agent, channel, key, fromNow(updatedAt)].filter(Boolean).join(" · ")}
      </span>
    </a>
  );
}
