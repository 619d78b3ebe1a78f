import { structuredPatch } from "diff";
import { type ReactNode, useMemo } from "react";
import type { FileBefore } from "../../src/server/console/api.ts";
import { DiffLines } from "../ui/diff-lines.tsx";

const PATIENCE_MS = 500;

interface Props {
  readonly file: FileBefore;
  readonly after: string;
}

export function Diff({ file: { text: before, isNew }, after }: Props): ReactNode {
  const lines = useMemo(() => unified(before ?? "", after), [before, after]);
  const whole = isNew ? "A new file" : "The whole file. What it replaces cannot be shown";
  const changes = lines.length > 0 ? "Changes" : "No lines change";
  return <DiffLines caption={before === null ? whole : changes} lines={lines} />;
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
