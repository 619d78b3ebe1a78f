import { type KeyboardEvent, type ReactNode, useState } from "react";
import { useAction } from "../lib/use-action.ts";
import { Problem } from "../ui/states.tsx";

interface Props {
  /** Names the draft, which outlasts a reload and is kept until the gateway has the message. */
  readonly draftId: string;
  readonly action: string;
  readonly onSend: (message: string) => Promise<unknown>;
  readonly children?: ReactNode;
}

export function Composer({ draftId, action, onSend, children }: Props): ReactNode {
  const key = `caretgate.draft.${draftId}`;
  const [text, setText] = useState(() => sessionStorage.getItem(key) ?? "");
  const { isBusy, error, run } = useAction();
  const isBlank = text.trim() === "";

  function edit(next: string): void {
    setText(next);
    sessionStorage.setItem(key, next);
  }

  function send(): void {
    if (isBlank) return;
    run(async () => {
      await onSend(text);
      // Whatever was typed meanwhile stays.
      const now = sessionStorage.getItem(key) ?? "";
      edit(text.startsWith(now) ? "" : now.replace(text, ""));
    });
  }

  function onKeyDown(event: KeyboardEvent): void {
    // A touch keyboard has no Shift+Enter, so there Enter makes a new line.
    const isTouch = matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || isTouch) return;
    event.preventDefault();
    send();
  }

  return (
    <>
      <Problem>{error?.message}</Problem>
      <div className="composer">
        <textarea
          aria-label="Message"
          placeholder="Write a message"
          value={text}
          onChange={({ target }) => edit(target.value)}
          onKeyDown={onKeyDown}
        />
        <div className="row">
          <span className="muted small hint">Enter sends, and Shift+Enter adds a line</span>
          {children}
          <button type="button" className="button primary" disabled={isBlank || isBusy} onClick={send}>
            {action}
          </button>
        </div>
      </div>
    </>
  );
}
