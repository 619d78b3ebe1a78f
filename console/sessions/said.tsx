import type { ReactNode } from "react";
import type { TurnMessage } from "../../src/core/session.ts";
import { counted } from "../lib/format.ts";

const CLAIMED = "claimed:";

/** A message to the agent, with who sent it if that was not simply the session's owner. */
export function Said({ message, sender, images, isQueued }: TurnMessage & { readonly isQueued?: boolean }): ReactNode {
  const isClaimed = sender?.authenticator.startsWith(CLAIMED);
  const notes = [
    sender && `${sender.id} (${sender.type}) via ${sender.authenticator.slice(isClaimed ? CLAIMED.length : 0)}`,
    isClaimed && "not verified",
    images && counted(images.length, "image"),
  ].filter(Boolean);
  return (
    <p className={isQueued ? "said queued" : "said"}>
      {notes.length > 0 && <span className="sender muted small">{notes.join(" · ")}</span>}
      {isQueued && <span className="badge">Queued</span>}
      {isQueued && " "}
      {message}
    </p>
  );
}
