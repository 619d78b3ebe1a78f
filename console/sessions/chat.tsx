import { type ReactNode, useMemo } from "react";
import type { SessionInfo } from "../../src/agents/sessions/requests.ts";
import { request, requestJson } from "../lib/api.ts";
import { counted, partlyKnown } from "../lib/format.ts";
import { useParam } from "../lib/route.ts";
import { useAction } from "../lib/use-action.ts";
import { Choice } from "../ui/choice.tsx";
import { Icon } from "../ui/icon.tsx";
import { Notice, Problem } from "../ui/states.tsx";
import { addressOf } from "./address.ts";
import { Changes } from "./changes.tsx";
import { Composer, focusComposer } from "./composer.tsx";
import { Draft } from "./draft.ts";
import { Messages } from "./messages.tsx";
import { openAsks } from "./transcript.ts";
import { useTranscript } from "./use-transcript.ts";

const VIEWS = [
  { value: "chat", label: "Chat" },
  { value: "changes", label: "Changes" },
] as const;

export function Chat({ session }: { readonly session: SessionInfo }): ReactNode {
  const { id, title, agent, channel, workspace, checkout, stalled } = session;
  const transcript = useTranscript(id);
  const draft = useMemo(() => new Draft(id), [id]);
  const view = useParam("view", VIEWS, "chat");
  const { error, run } = useAction();
  const path = `/v1/sessions/${id}`;
  const isBusy = transcript.isRunning || transcript.queued.length > 0;
  const isAsked = openAsks(transcript).some((ask) => "question" in ask);
  const isUsed = session.cost !== null || session.unpricedTokens > 0;

  async function remove(): Promise<void> {
    if (!confirm(`Delete "${title}", with its history and any private workspace?`)) return;
    await request("DELETE", path);
    location.hash = addressOf();
  }

  async function interrupt(): Promise<void> {
    // The part of the log that has been read may not show them all.
    const { queuedMessages } = await requestJson<SessionInfo>("GET", path);
    if (queuedMessages && !confirm(`Interrupt this turn, and cancel ${counted(queuedMessages, "queued message")} too?`))
      return;
    await request("POST", `${path}/interrupt`);
    focusComposer();
  }

  return (
    <section className="chat" aria-label="Chat">
      <header className="row">
        <a className="button quiet back" href={addressOf()} aria-label="All sessions">
          <Icon name="back" />
        </a>
        <div className="grows">
          <h2>{title}</h2>
          <p className="muted small clipped" title={workspace}>
            {[
              agent,
              channel && `via ${channel}`,
              isUsed && `Cost: ${partlyKnown(session)}`,
              checkout?.branch ?? workspace,
            ]
              .filter(Boolean)
              .join(" · ")}
          </p>
        </div>
        {checkout && <Choice label="View" {...view} />}
        <button type="button" className="button quiet" onClick={() => run(remove)}>
          Delete
        </button>
      </header>
      {checkout && view.value === "changes" ? (
        <Changes session={session} />
      ) : (
        <Messages session={session} transcript={transcript} />
      )}
      <footer className="stack">
        <Notice>
          {stalled &&
            `The agent ${agent} has been removed, so nothing runs. Put it back to go on, or interrupt the turn.`}
        </Notice>
        <Problem>{error?.message}</Problem>
        <Composer
          draft={draft}
          action={isAsked ? "Reply" : isBusy ? "Queue" : "Send"}
          onSend={({ text, idempotencyKey }) =>
            request("POST", `${path}/messages`, { body: { message: text, idempotencyKey, ifBusy: "queue" } })
          }
        >
          {isBusy && (
            <button type="button" className="button" onClick={() => run(interrupt)}>
              Interrupt
            </button>
          )}
        </Composer>
      </footer>
    </section>
  );
}
