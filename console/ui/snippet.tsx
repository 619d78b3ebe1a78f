import { type ReactNode, useRef, useState } from "react";

/** A block of code, with a button that copies it. */
export function Snippet({ label, text }: { readonly label: string; readonly text: string }): ReactNode {
  const block = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState<string>();

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // A page on plain HTTP has no clipboard, except on loopback.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setOutcome("Selected");
    }
    setTimeout(() => setOutcome(undefined), 2000);
  }

  return (
    <figure className="snippet">
      <figcaption>
        {label}
        <button type="button" className="link" onClick={copy} aria-live="polite">
          {outcome ?? "Copy"}
        </button>
      </figcaption>
      <pre ref={block}>{text}</pre>
    </figure>
  );
}
