import { type MouseEvent, type ReactNode, use, useState } from "react";
import type { CallToApprove, Decision } from "../../src/core/session.ts";
import { request } from "../lib/api.ts";
import { useAction } from "../lib/use-action.ts";
import { Exact } from "../ui/exact.tsx";
import { Icon } from "../ui/icon.tsx";
import { Problem } from "../ui/states.tsx";
import { PendingApprovals } from "./pending.ts";
import { Proposal, type ProposedCall } from "./proposal.tsx";

const QUESTIONS = new Map([
  ["shell", "Run this command?"],
  ["write", "Write this file?"],
  ["delete", "Delete this?"],
]);

interface Props extends ProposedCall, Pick<CallToApprove, "reason" | "links"> {
  readonly context?: ReactNode;
}

export function Approval({ context, reason: why, links = [], ...call }: Props): ReactNode {
  const [reason, setReason] = useState("");
  const listed = use(PendingApprovals).data?.approvals.find(({ id }) => id === call.id);
  const needsAdmin = listed?.canAllow === false;
  const { isBusy, error, run } = useAction();

  function decide(click: MouseEvent, decision: Decision): void {
    // The second half of a double click may land on the next approval, which has moved up unread.
    if (click.detail > 1) return;
    const body = { ...decision, reason: reason.trim() || undefined };
    run(() => request("POST", `/v1/approvals/${call.id}`, { body }));
  }

  return (
    <section className="card approval" aria-label="Approval">
      <header className="row">
        <Icon name="approvals" />
        <h2 className="grows">
          {QUESTIONS.get(call.tool) ?? (
            <>
              Call <Exact text={call.tool} />?
            </>
          )}
        </h2>
        <span className="muted small">{context}</span>
      </header>
      {why && <p>{why}</p>}
      <Proposal {...call} />
      {links.map(({ path, target }) => (
        <p key={`${path} ${target}`} className="link-target">
          <Exact text={path} /> leads, by a link, to <Exact text={target} />
        </p>
      ))}
      {needsAdmin && <p className="muted">Only an admin can allow this call, since it is not sandboxed.</p>}
      <Problem>{error?.message}</Problem>
      <footer className="row">
        <input
          className="grows"
          aria-label="Reason"
          placeholder="Reason, if you deny (optional)"
          maxLength={10_000}
          value={reason}
          onChange={({ target }) => setReason(target.value)}
        />
        <button
          type="button"
          className="button danger"
          disabled={isBusy}
          onClick={(click) => decide(click, { decision: "deny" })}
        >
          Deny
        </button>
        <button
          type="button"
          className="button danger"
          disabled={isBusy}
          onClick={(click) => decide(click, { decision: "deny", endTurn: true })}
        >
          Deny and end turn
        </button>
        <button
          type="button"
          className="button"
          disabled={isBusy || needsAdmin}
          onClick={(click) => decide(click, { decision: "allow", scope: "session" })}
        >
          Allow for session
        </button>
        <button
          type="button"
          className="button primary"
          disabled={isBusy || needsAdmin}
          onClick={(click) => decide(click, { decision: "allow" })}
        >
          Allow
        </button>
      </footer>
    </section>
  );
}
