import type { ReactNode } from "react";
import type { SessionInfo } from "../../src/agents/sessions/requests.ts";
import { isNotFound, useResource } from "../lib/queries.ts";
import { Icon } from "../ui/icon.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { addressOf } from "./address.ts";
import { Chat } from "./chat.tsx";
import { NewSession } from "./new-session.tsx";
import { SessionList } from "./session-list.tsx";

/** A narrow screen shows the list or, once there is an `id`, what was chosen from it. */
export function Sessions({ id }: { readonly id: string | undefined }): ReactNode {
  return (
    <div className={id ? "sessions chosen" : "sessions"}>
      <aside aria-label="Sessions">
        <header className="row">
          <h1 className="grows">Sessions</h1>
          <a className="button" href={addressOf("new")}>
            <Icon name="plus" /> New
          </a>
        </header>
        <SessionList />
      </aside>
      <div className="detail">{id && id !== "new" ? <Session key={id} id={id} /> : <NewSession />}</div>
    </div>
  );
}

function Session({ id }: { readonly id: string }): ReactNode {
  const query = useResource<SessionInfo>(`/v1/sessions/${id}`, 2000);
  if (isNotFound(query.error)) {
    return (
      <Empty icon="sessions" title="No such session">
        It may have been deleted. <a href="#/sessions/new">Start a new one</a>.
      </Empty>
    );
  }
  return <Loaded query={query}>{(session) => <Chat session={session} />}</Loaded>;
}
