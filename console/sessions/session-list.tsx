import type { ReactNode } from "react";
import type { AgentInfo, SessionInfo } from "../../src/agents/sessions/requests.ts";
import { fromNow } from "../lib/format.ts";
import { useResource } from "../lib/queries.ts";
import { navigate, useRoute, withQuery } from "../lib/route.ts";
import { Select } from "../ui/select.tsx";
import { Loaded } from "../ui/states.tsx";
import { addressOf, type ListParams } from "./address.ts";

const PAGE_SIZE = 50;
const MAX_SEARCH_LENGTH = 200;

const BADGES = {
  running: ["Running", "info"],
  queued: ["Queued", ""],
  waiting: ["Waiting", "warn"],
  stalled: ["Stalled", "bad"],
} as const;

const STATUS_LABELS = new Map([
  ["waiting", "Waiting"],
  ["running", "Running"],
  ["queued", "Queued"],
  ["idle", "Idle"],
]);

export function SessionList(): ReactNode {
  const { id: current, params } = useRoute();
  const search = params.get("q")?.slice(0, MAX_SEARCH_LENGTH) ?? "";
  const page = Number(/^[1-9]\d{0,5}$/.exec(params.get("page") ?? "")?.[0] ?? 1);
  const agent = params.get("agent") ?? "";
  const status = [...STATUS_LABELS.keys()].find((one) => one === params.get("status")) ?? "";
  const narrowing = { text: search.trim(), agent, status };
  // One more than is shown says whether there is another page.
  const filter = { ...narrowing, limit: `${PAGE_SIZE + 1}`, offset: `${(page - 1) * PAGE_SIZE}` };
  const query = useResource<{ sessions: readonly SessionInfo[] }>(withQuery("/v1/sessions", filter), 2000);
  const agents = useResource<{ agents: readonly AgentInfo[] }>("/v1/agents", 10_000).data?.agents;
  const narrow = (change: ListParams): void => navigate(addressOf(current, { ...change, page: "" }));

  const turnTo = (next: number, label: string): ReactNode => (
    <a className="button quiet" href={addressOf(current, { page: next > 1 ? `${next}` : "" })}>
      {label}
    </a>
  );
  const none = Object.values(narrowing).some(Boolean)
    ? "No session matches. Search reads ids, keys and titles, and a title is only the start of the first message."
    : "Sessions that you start are listed here.";

  return (
    <>
      <input
        type="search"
        aria-label="Search sessions"
        placeholder="Search"
        maxLength={MAX_SEARCH_LENGTH}
        value={search}
        onChange={({ target }) => narrow({ q: target.value })}
      />
      <div className="narrowing">
        <Select
          label="Agent"
          value={agent}
          values={agents?.map(({ name }) => name)}
          onChange={(agent) => narrow({ agent })}
        />
        <Select label="State" value={status} labels={STATUS_LABELS} onChange={(status) => narrow({ status })} />
      </div>
      <Loaded query={query}>
        {({ sessions }) => (
          <nav aria-label="Your sessions">
            {page > 1 && turnTo(page - 1, "Newer")}
            {sessions.length === 0 && <p className="muted small">{page > 1 ? "There are no older sessions." : none}</p>}
            {sessions.slice(0, PAGE_SIZE).map((session) => (
              <Row
                key={session.id}
                session={session}
                isCurrent={session.id === current}
                hasTwin={sessions.some(({ id, title }) => title === session.title && id !== session.id)}
              />
            ))}
            {sessions.length > PAGE_SIZE && turnTo(page + 1, "Older")}
          </nav>
        )}
      </Loaded>
    </>
  );
}

interface RowProps {
  readonly session: SessionInfo;
  readonly isCurrent: boolean;
  /** Another row has the same title. The end of the id then tells them apart, unless a key does. */
  readonly hasTwin: boolean;
}

function Row({ session, isCurrent, hasTwin }: RowProps): ReactNode {
  const { id, agent, title, channel, key, status, stalled, updatedAt } = session;
  const [label, tone] = status === "idle" ? [] : BADGES[stalled ? "stalled" : status];
  return (
    <a className="session" href={addressOf(id)} aria-current={isCurrent ? "page" : undefined}>
      <strong>{title}</strong>
      <span className="muted small">
        {label && <span className={`badge ${tone}`}>{label}</span>}{" "}
        {[agent, channel, key ?? (hasTwin && id.slice(-6)), fromNow(updatedAt)].filter(Boolean).join(" · ")}
      </span>
    </a>
  );
}
