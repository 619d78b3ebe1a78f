import { structuredPatch } from "diff";
import { type ReactNode, useMemo, useState } from "react";
import type { FileBefore } from "../../src/server/console/api.ts";
import { counted } from "../lib/format.ts";
import { Exact } from "../ui/exact.tsx";

const PATIENCE_MS = 500;
const FIRST_LINES = 400;
const KINDS: Readonly<Record<string, string>> = { "+": "added", "-": "removed", " ": "kept" };

interface Props {
  readonly file: FileBefore;
  readonly after: string;
}

export function Diff({ file: { text: before, isNew }, after }: Props): ReactNode {
  const lines = useMemo(() => unified(before ?? "", after), [before, after]);
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? lines : lines.slice(0, FIRST_LINES);
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;

  return (
    <figure className="snippet diff">
      <figcaption>
        {before === null
          ? isNew
            ? "A new file"
            : "The whole file. What it replaces cannot be shown"
          : lines.length > 0
            ? "Changes"
            : "No lines change"}
        <span>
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

/** Texts that take too long to compare are shown as one replacing the other. */
function unified(before: string, after: string): readonly string[] {
  const patch = structuredPatch("", "", before, after, "", "", { context: 3, timeout: PATIENCE_MS });
  if (!patch) return [...signed("-", before), ...signed("+", after)];
  return patch.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]);
}

function signed(sign: string, text: string): readonly string[] {
  return text ? text.split("\n").map((line) => sign + line) : [];
}
