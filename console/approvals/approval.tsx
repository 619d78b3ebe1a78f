import { type MouseEvent, type ReactNode, use, useState } from "react";
import type { CallToApprove, Decision } from "../../src/core/session.ts";
import { Exact } from "../ui/exact.tsx";
import { AskCard, type Placement } from "./ask-card.tsx";
import { PendingAsks } from "./pending.ts";
import { Proposal, type ProposedCall } from "./proposal.tsx";

const TITLES = new Map([
  ["shell", "Run this command?"],
  ["write", "Write this file?"],
  ["delete", "Delete this?"],
]);

export interface AskedCall extends ProposedCall, Pick<CallToApprove, "reason" | "links"> {}

export function Approval({ call, ...placement }: Placement & { readonly call: AskedCall }): ReactNode {
  const { id, tool, args, reason, links = [] } = call;
  const listed = use(PendingAsks).data?.find((ask) => ask.id === id);
  // It is remembered, since a card keeps its size after it has left the list.
  const [needsAdmin, setNeedsAdmin] = useState(false);
  if (!needsAdmin && listed && "canAllow" in listed && !listed.canAllow) setNeedsAdmin(true);

  return (
    <AskCard
      id={id}
      kind="Approval"
      title={
        TITLES.get(tool) ?? (
          <>
            Call <Exact text={tool} />?
          </>
        )
      }
      controls={(reply) => <Verdicts canAllow={!needsAdmin} onDecide={reply} />}
      {...placement}
    >
      {reason && <p>{reason}</p>}
      <Proposal id={id} tool={tool} args={args} />
      {links.map(({ path, target }) => (
        <p key={`${path} ${target}`} className="link-target">
          <Exact text={path} /> leads, by a link, to <Exact text={target} />
        </p>
      ))}
      {needsAdmin && <p className="muted">Only an admin can allow this call, since it is not sandboxed.</p>}
    </AskCard>
  );
}

interface VerdictsProps {
  readonly canAllow: boolean;
  readonly onDecide: (decision: Decision) => void;
}

function Verdicts({ canAllow, onDecide }: VerdictsProps): ReactNode {
  const [reason, setReason] = useState("");
  const decide = (decision: Decision): void => onDecide({ ...decision, reason: reason.trim() || undefined });
  const onClick = (decision: Decision) => (click: MouseEvent) => {
    click.preventDefault();
    // The second half of a double click may land on an approval that has just appeared, unread.
    if (click.detail <= 1) decide(decision);
  };

  return (
    <form className="row wraps">
      <input
        className="grows"
        aria-label="Reason"
        placeholder="Reason (optional). Enter denies"
        maxLength={10_000}
        value={reason}
        onChange={({ target }) => setReason(target.value)}
      />
      <span className="row wraps">
        <button type="submit" className="button danger" onClick={onClick({ decision: "deny" })}>
          Deny
        </button>
        <button type="button" className="button danger" onClick={onClick({ decision: "deny", endTurn: true })}>
          Deny and end turn
        </button>
        <button
          type="button"
          className="button"
          disabled={!canAllow}
          onClick={onClick({ decision: "allow", scope: "session" })}
        >
          Allow for session
        </button>
        <button type="button" className="button primary" disabled={!canAllow} onClick={onClick({ decision: "allow" })}>
          Allow
        </button>
      </span>
    </form>
  );
}
