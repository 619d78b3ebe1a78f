import type { ReactNode } from "react";

/** Characters that draw nothing, pass for a space or reorder their neighbours. */
const UNSEEN = /([\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]|[^\S ])/u;
const SIGNS: Readonly<Record<string, string>> = { "\n": "↵\n", "\t": "⇥\t" };

/** Text that someone must judge: every character is seen, in the order in which a program will read it. */
export function Exact({ text }: { readonly text: string }): ReactNode {
  const parts = text.split(UNSEEN).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <span key={index} className={part in SIGNS ? "sign" : "unseen"}>
        {SIGNS[part] ?? `U+${part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`}
      </span>
    ),
  );
  return (
    <bdo dir="ltr" className="exact">
      {parts}
    </bdo>
  );
}
