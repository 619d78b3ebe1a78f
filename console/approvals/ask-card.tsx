import { type ReactNode, useRef, useState } from "react";
import type { Closing } from "../../src/server/console/api.ts";
import { request } from "../lib/api.ts";
import { useResource } from "../lib/queries.ts";
import { useAction } from "../lib/use-action.ts";
import { Icon, type IconName } from "../ui/icon.tsx";
import { Problem } from "../ui/states.tsx";
import { closingText } from "./closing.ts";

/** What a card is told by the page that it is on. */
export interface Placement {
  readonly isOpen: boolean;
  /** Who asks, and when. */
  readonly context?: ReactNode;
  /** Is called once the gateway has the reader's reply. */
  readonly onReply?: () => void;
}

interface Props extends Placement {
  readonly id: string;
  readonly kind: keyof typeof KINDS;
  readonly title: ReactNode;
  readonly controls: (reply: (body: object) => void) => ReactNode;
  readonly children: ReactNode;
}

const KINDS = {
  Approval: { icon: "approvals", path: "/v1/approvals" },
  Question: { icon: "sessions", path: "/v1/questions" },
} satisfies Record<string, { icon: IconName; path: string }>;

/** The frame of an approval or a question. Once closed it keeps its size, and says how it ended over its controls. */
export function AskCard({ id, kind, title, controls, children, isOpen, context, onReply }: Props): ReactNode {
  const card = useRef<HTMLElement>(null);
  const [hasReplied, setReplied] = useState(false);
  const { isBusy, error, run } = useAction();
  const isClosed = hasReplied || !isOpen;
  const event = useResource<Closing>(isClosed ? `/console/api/approvals/${id}/closing` : undefined).data?.event;

  function reply(body: object): void {
    run(async () => {
      await request("POST", `${KINDS[kind].path}/${id}`, { body });
      card.current?.focus({ preventScroll: true });
      setReplied(true);
      onReply?.();
    });
  }

  return (
    <article ref={card} className={isClosed ? "card ask closed" : "card ask"} aria-label={kind} tabIndex={-1}>
      <header className="row">
        <Icon name={KINDS[kind].icon} />
        <h2 className="grows">{title}</h2>
      </header>
      {context && <p className="muted small">{context}</p>}
      {children}
      <footer>
        <div className="stack" inert={isClosed} aria-busy={isBusy}>
          {controls(reply)}
        </div>
        <p className="closing clipped" role="status">
          {isClosed && (event ? closingText(event) : "No longer waiting")}
        </p>
      </footer>
      <Problem>{error?.message}</Problem>
    </article>
  );
}
