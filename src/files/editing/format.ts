/** The keys that lead to a setting, outermost first. */
export type Path = readonly string[];

/**
 * A file format whose settings can be changed one at a time, leaving every other byte alone. The text has no byte
 * order mark. Each method throws a `SyntaxError` for text that it cannot work with.
 */
export interface Format {
  /** What a file that does not exist counts as. */
  readonly blank: string;
  parse(text: string): unknown;
  set(text: string, path: Path, value: unknown): string;
  /** Spells a setting as `original` does, or takes it out if it is not there. This undoes `set` exactly. */
  restore(text: string, path: Path, original: string): string;
}

export function valueAt(document: unknown, path: Path): unknown {
  return path.reduce((value, key) => (isTable(value) && Object.hasOwn(value, key) ? value[key] : undefined), document);
}

export function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function lineEndOf(text: string): string {
  return /\r?\n/.exec(text)?.[0] ?? "\n";
}

export function splice(text: string, start: number, end: number, replacement = ""): string {
  return text.slice(0, start) + replacement + text.slice(end);
}

/** Takes out whole lines, with the line end before them or, at the top, after them. A comment beside them stays. */
export function removeLines(text: string, start: number, end: number): string {
  const after = /^(\r?\n|$)/.exec(text.slice(end))?.[0];
  if (after === undefined) return splice(text, start, end);
  if (start === 0) return text.slice(end + after.length);
  const before = /\r?\n$/.exec(text.slice(Math.max(0, start - 2), start))?.[0] ?? "";
  return splice(text, start - before.length, end);
}
