import { type ReactNode, use, useState } from "react";
import { flushSync } from "react-dom";
import type { SessionInfo } from "../../src/agents/sessions/requests.ts";
import type { Ask } from "../approvals/ask.tsx";
import { PendingAsks } from "../approvals/pending.ts";
import { useAction } from "../lib/use-action.ts";
import { Problem } from "../ui/states.tsx";
import { Asks, HeldCards, type Holding } from "./asks.tsx";
import { focusComposer } from "./composer.tsx";
import { EntryView } from "./entry.tsx";
import { Said } from "./said.tsx";
import { openAsks } from "./transcript.ts";
import { keepingPlace, usePinned } from "./use-pinned.ts";
import type { LiveTranscript } from "./use-transcript.ts";

interface Props {
  readonly session: SessionInfo;
  readonly transcript: LiveTranscript;
}

export function Messages({ session, transcript }: Props): ReactNode {
  const { entries, queued, isDisconnected, earliest } = transcript;
  const pane = usePinned();
  const { isBusy, error, run } = useAction();
  const [isPointedAt, setPointedAt] = useState(false);
  const [replied, setReplied] = useState<readonly string[]>([]);

  const shown = openAsks(transcript);
  // What was asked in a part of the log that has not been read.
  const unread = (use(PendingAsks).data ?? []).filter(
    ({ id, sessionId, createdAt }) =>
      sessionId === session.id && earliest && createdAt <= earliest.at && !transcript.askIds.has(id),
  );
  const open = [...unread, ...shown];
  const holding: Holding = {
    // The reader's own reply folds its card at once, unless another card could take its place.
    keeps: (id) => isPointedAt && (open.length > 0 || !replied.includes(id)),
    onReply(id) {
      setReplied([...replied, id]);
      if (open.every((ask) => ask.id === id)) focusComposer();
    },
  };
  const activity = activityOf(session, transcript, open);
  const halted = isDisconnected ? "Unknown" : session.stalled && "Not running";

  async function showEarlier(): Promise<void> {
    const show = await transcript.readEarlier();
    if (pane.current) keepingPlace(pane.current, () => flushSync(show));
    if (document.activeElement === document.body) pane.current?.focus({ preventScroll: true });
  }

  return (
    <div
      ref={pane}
      className="pane"
      role="log"
      aria-label="Messages"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari scrolls by the keyboard only what has the focus.
      tabIndex={0}
      onPointerEnter={() => setPointedAt(true)}
      onPointerLeave={() => setPointedAt(false)}
    >
      <div className="entries">
        {earliest && (
          <button type="button" className="button quiet" aria-busy={isBusy} onClick={() => run(showEarlier)}>
            Show earlier messages
          </button>
        )}
        <Problem>{error?.message}</Problem>
        <HeldCards value={holding}>
          {entries.map((entry) => (
            <EntryView key={entry.seq} entry={entry} workspace={session.workspace} halted={halted} />
          ))}
          {/* A card that moves to its place in an earlier page has not closed, and must not be kept here. */}
          <Asks key={`before ${earliest?.seq}`} open={unread} />
        </HeldCards>
        {activity && <p className="activity">{activity}</p>}
        {queued.map((message) => (
          <Said key={message.seq} {...message} isQueued />
        ))}
      </div>
    </div>
  );
}

function activityOf({ status, stalled }: SessionInfo, transcript: LiveTranscript, open: readonly Ask[]): string {
  if (transcript.isDisconnected) return "Reconnecting";
  if (!transcript.isRunning || stalled) return "";
  if (open.length > 0) return `Waiting for ${open.some((ask) => "question" in ask) ? "an answer" : "an approval"}`;
  return status === "queued" ? "Waiting for a free slot, or for its folder" : "Working";
}
