import { type KeyboardEvent, type ReactNode, useEffect } from "react";
import { useAction } from "../lib/use-action.ts";
import { Problem } from "../ui/states.tsx";
import { type Draft, type Outgoing, useDraft } from "./draft.ts";

const BOX_ID = "message-box";

interface Props {
  readonly draft: Draft;
  readonly action: string;
  readonly onSend: (message: Outgoing) => Promise<unknown>;
  readonly children?: ReactNode;
}

const isTouch = (): boolean => matchMedia("(pointer: coarse)").matches;

/** Gives the focus to the message box, unless that would open a keyboard over the page. */
export function focusComposer(): void {
  if (!isTouch()) document.getElementById(BOX_ID)?.focus({ preventScroll: true });
}

export function Composer({ draft, action, onSend, children }: Props): ReactNode {
  const { text, outgoing } = useDraft(draft);
  const { isBusy, error, run } = useAction();
  const canSend = text.trim() !== "" && !outgoing && !isBusy;

  // The control that led here, such as Start, is gone and has dropped the focus.
  useEffect(() => {
    if (document.activeElement === document.body) focusComposer();
  }, []);

  function send(message: Outgoing): void {
    focusComposer();
    run(() =>
      onSend(message).then(
        () => draft.forgetOutgoing(),
        (caught: unknown) => {
          draft.putBack();
          throw caught;
        },
      ),
    );
  }

  function onKeyDown(event: KeyboardEvent): void {
    // A touch keyboard has no Shift+Enter, so there Enter makes a new line.
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || isTouch()) return;
    event.preventDefault();
    if (canSend) send(draft.take());
  }

  function discard(): void {
    draft.forgetOutgoing();
    focusComposer();
  }

  return (
    <>
      <Problem>{error?.message}</Problem>
      {outgoing && (
        <div className="row outgoing">
          <span className={isBusy ? "badge" : "badge warn"}>{isBusy ? "Sending" : "Not confirmed"}</span>
          <span className="grows clipped">{outgoing.text}</span>
          {!isBusy && (
            <>
              <button type="button" className="link" onClick={() => send(outgoing)}>
                Send again
              </button>
              <button type="button" className="link" onClick={discard}>
                Discard
              </button>
            </>
          )}
        </div>
      )}
      <div className="composer">
        <textarea
          id={BOX_ID}
          aria-label="Message"
          placeholder="Write a message"
          value={text}
          onChange={({ target }) => draft.write(target.value)}
          onKeyDown={onKeyDown}
        />
        <div className="row">
          <span className="muted small hint">Enter sends, and Shift+Enter adds a line</span>
          {children}
          <button type="button" className="button primary" disabled={!canSend} onClick={() => send(draft.take())}>
            {action}
          </button>
        </div>
      </div>
    </>
  );
}
