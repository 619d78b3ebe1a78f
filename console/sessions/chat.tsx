import type { ReactNode } from "react";
import type { SessionInfo } from "../../src/agents/sessions/requests.ts";
import { request } from "../lib/api.ts";
import { compact } from "../lib/format.ts";
import { useAction } from "../lib/use-action.ts";
import { Icon } from "../ui/icon.tsx";
import { Problem } from "../ui/states.tsx";
import { Composer } from "./composer.tsx";
import { EntryView } from "./entry.tsx";
import { usePinned } from "./use-pinned.ts";
import { useTranscript } from "./use-transcript.ts";

export function Chat({ session: { id, agent, workspace } }: { readonly session: SessionInfo }): ReactNode {
  const { entries, queued, isRunning, tokens, isDisconnected } = useTranscript(id);
  const { error, run } = useAction();
  const pane = usePinned();
  const path = `/v1/sessions/${id}`;
  const isWaiting = entries.some((entry) => entry.type === "tool.started" && entry.pending.length > 0);
  const activity = isWaiting ? "Waiting for an approval" : "Working";

  async function remove(): Promise<void> {
    if (!confirm("Delete this session, with its history and any private workspace?")) return;
    await request("DELETE", path);
    location.hash = "/sessions";
  }

  return (
    <section className="chat" aria-label="Chat">
      <header className="row">
        <a className="button quiet back" href="#/sessions" aria-label="All sessions">
          <Icon name="back" />
        </a>
        <div className="grows">
          <h2>{agent}</h2>
          <p className="muted small clipped" title={workspace}>
            {tokens > 0 && `${compact(tokens)} tokens · `}
            {workspace}
          </p>
        </div>
        <button type="button" className="button quiet" onClick={() => run(remove)}>
          Delete
        </button>
      </header>
      <div className="pane" ref={pane}>
        <div className="entries" role="log" aria-label="Messages">
          {entries.map((entry) => (
            <EntryView key={entry.seq} entry={entry} workspace={workspace} />
          ))}
          {(isRunning || isDisconnected) && (
            <p className="activity pulses">{isDisconnected ? "Reconnecting" : activity}</p>
          )}
          {queued.map(({ seq, message }) => (
            <p key={seq} className="said queued">
              <span className="badge">Queued</span> {message}
            </p>
          ))}
        </div>
      </div>
      <footer className="stack">
        <Problem>{error?.message}</Problem>
        <Composer
          draftId={id}
          action={isRunning ? "Queue" : "Send"}
          onSend={(message) => request("POST", `${path}/messages`, { body: { message, ifBusy: "queue" } })}
        >
          {isRunning && (
            <button type="button" className="button" onClick={() => run(() => request("POST", `${path}/interrupt`))}>
              Interrupt
            </button>
          )}
        </Composer>
      </footer>
    </section>
  );
}
