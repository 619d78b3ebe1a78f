// None of these patterns becomes a regular expression, so none can take exponential time.
import { Minimatch } from "minimatch";

/** With the platform fixed, a pattern means the same on every host. */
export const GLOB = { dot: true, nobrace: true, nonegate: true, nocomment: true, platform: "linux" } as const;

export function matchesName(pattern: string, name: string): boolean {
  return new Minimatch(pattern.replaceAll("/", ":"), { ...GLOB, nocase: true }).match(name.replaceAll("/", ":"));
}

/** Only `*` is special, and it stands for any text. A final " *" also stands for nothing. */
export function matchesText(pattern: string, text: string): boolean {
  if (pattern.endsWith(" *") && matchesText(pattern.slice(0, -2), text)) return true;
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return text === first;
  let at = first.length;
  for (const piece of middle) {
    const found = text.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return text.startsWith(first) && text.endsWith(last) && at <= text.length - last.length;
}

/** Whether some text that begins with `start` matches. */
export function couldMatchText(pattern: string, start: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  return first.startsWith(start) || (rest.length > 0 && start.startsWith(first));
}

/** A `*` in the pattern's host stays inside the host. */
export function allowsUrl(pattern: string, url: URL): boolean {
  const origin = /^[^/]*\/\/[^/]*/.exec(pattern)?.[0] ?? "*";
  return matchesText(origin, url.origin) && matchesText(pattern, url.href);
}
