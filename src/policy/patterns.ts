// None of these patterns becomes a regular expression, so none can take exponential time.
import { isAbsolute, resolve, sep } from "node:path";
import { Minimatch } from "minimatch";
import { expandHome, folded, followLinks, isInside } from "./paths.ts";

const GLOB = { dot: true, nobrace: true, nonegate: true, nocomment: true };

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

/** Tests absolute paths. With `partly`, it says whether something below the path could match. */
export type PathTest = (path: string, partly?: boolean) => boolean;

/**
 * The paths that an `allow` pattern covers. Links inside the workspace are not followed for the pattern, or a checkout
 * could point `docs/**` anywhere.
 */
export function allowedPaths(pattern: string, workspace: string): PathTest {
  const { base, rest } = split(pattern, workspace);
  return below(isInside(base, workspace) ? base : followLinks(base), [rest], (path) => path);
}

/**
 * The paths that an `ask` or `deny` pattern covers. It errs towards matching: in any letter case, under either name of
 * a link, and all that is in a matching folder.
 */
export function restrictedPaths(pattern: string, workspace: string | undefined): PathTest {
  const under = (base: string, rest: string): PathTest => below(base, [rest, rest ? `${rest}/**` : "**"], folded);
  // A gateway client's files are on another machine, in a folder that we do not know.
  if (workspace === undefined) return under(sep, `**/${pattern.replace(/^[~.]?\/|\/$/g, "")}`);

  const { base, rest } = split(pattern, workspace);
  const tests = [under(base, rest), under(followLinks(base), rest)];
  const elsewhere = pattern.startsWith("**") ? under(sep, rest) : undefined;
  return (path, partly) =>
    tests.some((test) => test(path, partly)) || (!isInside(path, workspace) && elsewhere?.(path, partly) === true);
}

/** Takes the leading steps that have no wildcard as a path, so that a folder's own name is never read as a pattern. */
function split(pattern: string, workspace: string): { readonly base: string; readonly rest: string } {
  const steps = pattern.replace(/\/$/, "/**").split("/");
  const wild = steps.findIndex((step) => /[*?[(\\]/.test(step));
  const rest = wild < 0 ? [] : steps.splice(wild);
  const base = resolve(isAbsolute(pattern) ? sep : workspace, expandHome(steps.join("/")));
  return { base, rest: rest.join("/") };
}

function below(base: string, patterns: readonly string[], fold: (path: string) => string): PathTest {
  const root = fold(base);
  const globs = patterns.map((pattern) => new Minimatch(`/${fold(pattern)}`, GLOB));
  return (given, partly = false) => {
    const path = fold(given);
    if (partly && isInside(root, path)) return true;
    if (!isInside(path, root)) return false;
    const inner = `/${path.slice(root.length).replaceAll(sep, "/")}`.replace("//", "/");
    // With the slash, `src/**` matches the folder `src` too.
    return globs.some((glob) => glob.match(inner, partly) || glob.match(`${inner}/`));
  };
}
