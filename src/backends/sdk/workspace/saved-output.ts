import { closeSync, fstatSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { type ToolResult, textOf } from "../../../core/transcript.ts";
import { textResult } from "./results.ts";

/** The folders of a project that hold long output, and that of background commands. */
const [LONG, BACKGROUND] = ["agent-tools", "terminals"];
/** How much of each end of a long output is shown. */
const EXCERPT_BYTES = 20_000;

/** The SDK's project folder within a run's output folder. The SDK knows its own files by this shape of path. */
export function projectIn(outputDir: string): string {
  return join(outputDir, ".cursor", "projects", "session");
}

/**
 * Adds to a call's result what the SDK saved to files while it ran. Display updates leave those files out, so one may
 * be that of another call which ran at the same time. Synchronous, to keep a run's events in order.
 */
export function watchSavedOutput(project: string): (result: ToolResult) => ToolResult {
  const saved = (): string[] => [LONG, BACKGROUND].flatMap((name) => filesIn(join(project, name)));
  const before = new Set(saved());
  return (result) => {
    const paths = saved().filter((path) => !before.has(path));
    if (paths.length === 0) return result;
    const shown = textOf(result.content);
    const [path = ""] = paths;
    const isMissing = /^(Exit code -?\d+)?$/.test(shown) && paths.length === 1 && path.startsWith(join(project, LONG));
    const notes = paths.map((path) => `[Output was saved to ${path} while this call ran]`);
    return textResult([isMissing && excerpt(path), shown, ...notes].filter(Boolean).join("\n"), result.isError);
  };
}

function filesIn(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isFile() ? [join(folder, entry.name)] : [],
    );
  } catch {
    return [];
  }
}

/** The start and the end of a file, or nothing if it cannot be read. */
function excerpt(path: string): string {
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    const { size } = fstatSync(file);
    const omitted = size - 2 * EXCERPT_BYTES;
    if (omitted <= 0) return textAt(file, 0, size);
    const [start, end] = [textAt(file, 0, EXCERPT_BYTES), textAt(file, size - EXCERPT_BYTES, EXCERPT_BYTES)];
    return `${start}\n[${omitted} bytes are not in the log]\n${end}`;
  } catch {
    return "";
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

function textAt(file: number, position: number, length: number): string {
  const bytes = Buffer.alloc(length);
  return bytes.toString("utf8", 0, readSync(file, bytes, { position }));
}
