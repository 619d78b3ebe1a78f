import { type ReactNode, useState } from "react";
import { counted } from "../lib/format.ts";
import { Exact } from "./exact.tsx";

const FIRST_LINES = 400;
const KINDS: Readonly<Record<string, string>> = { "+": "added", "-": "removed", " ": "kept" };

interface Props {
  readonly caption: ReactNode;
  /** The hunks of a unified diff, without the lines that name its files. */
  readonly lines: readonly string[];
}

export function DiffLines({ caption, lines }: Props): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? lines : lines.slice(0, FIRST_LINES);
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;

  return (
    <figure className="snippet diff">
      <figcaption>
        {caption}
        <span className="number">
          <ins>+{count("+")}</ins> <del>−{count("-")}</del>
        </span>
      </figcaption>
      {shown.map((line, index) => (
        <div key={index} className={KINDS[line.charAt(0)] ?? "note"}>
          <span>{line.charAt(0) in KINDS && line.charAt(0)}</span>
          <Exact text={line.charAt(0) in KINDS ? line.slice(1) : line} />
        </div>
      ))}
      {shown.length < lines.length && (
        <button type="button" className="button quiet" onClick={() => setWhole(true)}>
          Show {counted(lines.length - shown.length, "more line")}
        </button>
      )}
    </figure>
  );
}
