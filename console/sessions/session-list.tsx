import { type ReactNode, useState } from "react";
import type { SessionInfo } from "../../src/agents/sessions/requests.ts";
import { fromNow } from "../lib/format.ts";
import { useResource } from "../lib/queries.ts";
import { Loaded } from "../ui/states.tsx";

const PAGE_SIZE = 50;

export function SessionList({ current }: { readonly current: string | undefined }): ReactNode {
  const [offset, setOffset] = useState(0);
  const query = useResource<{ sessions: readonly SessionInfo[] }>(
    `/v1/sessions?limit=${PAGE_SIZE}&offset=${offset}`,
    2000,
  );
  return (
    <Loaded query={query}>
      {({ sessions }) => (
        <nav aria-label="Your sessions">
          {offset > 0 && (
            <button type="button" className="button quiet" onClick={() => setOffset(offset - PAGE_SIZE)}>
              Newer
            </button>
          )}
          {sessions.length === 0 && <p className="muted small">Sessions that you start are listed here.</p>}
          {sessions.map(({ id, agent, title, key, status, updatedAt }) => (
            <a key={id} href={`#/sessions/${id}`} aria-current={id === current ? "page" : undefined}>
              <span className="row">
                <strong className="grows clipped">{title}</strong>
                {status === "running" && <span className="badge info">Running</span>}
                {status === "queued" && <span className="badge">Queued</span>}
                {status === "waiting" && <span className="badge warn">Waiting</span>}
              </span>
              <span className="muted small clipped">
                {[agent, key, fromNow(updatedAt)].filter(Boolean).join(" · ")}
              </span>
            </a>
          ))}
          {sessions.length === PAGE_SIZE && (
            <button type="button" className="button quiet" onClick={() => setOffset(offset + PAGE_SIZE)}>
              Older
            </button>
          )}
        </nav>
      )}
    </Loaded>
  );
}
