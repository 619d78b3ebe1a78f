import { type ReactNode, use, useState } from "react";
import { fromNow } from "../lib/format.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { AskView } from "./ask.tsx";
import { type Pending, PendingAsks } from "./pending.ts";
import { useKept } from "./use-kept.ts";

export function Approvals(): ReactNode {
  return (
    <Page title="Approvals" lead="An approval covers exactly these arguments: once, or for the rest of the session.">
      <Loaded query={use(PendingAsks)}>{(pending) => <Cards pending={pending} />}</Loaded>
    </Page>
  );
}

function Cards({ pending }: { readonly pending: Pending }): ReactNode {
  const [cleared, setCleared] = useState<readonly string[]>([]);
  const cards = useKept(pending, (id) => !cleared.includes(id));
  const closed = cards.filter(({ isOpen }) => !isOpen).map(({ item }) => item.id);
  return (
    <>
      {cards.map(({ item, isOpen }) => (
        <AskView key={item.id} ask={item} isOpen={isOpen} context={<Origin ask={item} />} />
      ))}
      {closed.length > 0 && (
        <p>
          <button type="button" className="button" onClick={() => setCleared(closed)}>
            Clear the closed ones
          </button>
        </p>
      )}
      {pending.length === 0 && (
        <Empty icon="approvals" title="Nothing is waiting for you">
          When an agent's policy says to ask, the command or the change appears here. So do its questions.
        </Empty>
      )}
    </>
  );
}

/** An admin is also asked about calls in sessions that they cannot open, and is not told the titles of those. */
function Origin({ ask }: { readonly ask: Pending[number] }): ReactNode {
  const { agent, subagent, sessionId, sessionTitle, createdAt, expiresAt } = ask;
  return (
    <>
      {sessionTitle !== undefined ? (
        <>
          <a href={`#/sessions/${sessionId}`}>{sessionTitle}</a> ·{" "}
        </>
      ) : (
        "owner" in ask && `${ask.owner}'s `
      )}
      {agent}
      {subagent && `/${subagent}`} asked {fromNow(createdAt)} · expires {fromNow(expiresAt)}
    </>
  );
}
