// Patterns for paths. They have `/` between their steps on every platform.
import { Minimatch } from "minimatch";
import { withoutNamespace } from "./aliases.ts";
import { expandHome, folded, followLinks, isInside } from "./paths.ts";
import { GLOB } from "./patterns.ts";
import type { Platform } from "./platform.ts";

/** Tests absolute paths. With `partly`, it says whether something below the path could match. */
export type PathTest = (path: string, partly?: boolean) => boolean;

/**
 * The ways to read a pattern's backslashes: as escapes, and as Windows' separators. A restriction has both. An `allow`
 * has the second only if it is plainly written for Windows.
 */
export function readingsOf(pattern: string, isRestriction: boolean): string[] {
  const isForWindows = /\\\w/.test(pattern) || (!pattern.includes("/") && /\\([^[\]() ]|$)/.test(pattern));
  const slashed = withoutNamespace(pattern).replaceAll("\\", "/");
  return [...new Set(isRestriction || isForWindows ? [pattern, slashed] : [pattern])];
}

/**
 * The paths that an `allow` pattern covers. Links inside the workspace are not followed for the pattern, or a checkout
 * could point `docs/**` anywhere.
 */
export function allowedPaths(pattern: string, workspace: string, platform: Platform): PathTest {
  const fold = (path: string): string => (platform.name === "win32" ? path.toLowerCase() : path);
  return onEachDrive(pattern, workspace, platform, (base, rest) =>
    below(isInside(base, workspace, platform) ? base : followLinks(base, platform), [rest], fold, platform.path.sep),
  );
}

/**
 * The paths that an `ask` or `deny` pattern covers. It errs towards matching: in any letter case, under either name of
 * a link, and all that is in a matching folder.
 */
export function restrictedPaths(pattern: string, workspace: string, platform: Platform): PathTest {
  const { sep } = platform.path;
  const here = onEachDrive(pattern, workspace, platform, (base, rest) =>
    anyOf([...new Set([base, followLinks(base, platform)])].map((folder) => allUnder(folder, rest, sep))),
  );
  if (!pattern.startsWith("**")) return here;
  const elsewhere = allUnder("", pattern.replace(/\/$/, ""), sep);
  return (path, partly) => here(path, partly) || (!isInside(path, workspace, platform) && elsewhere(path, partly));
}

/** Tests what `clientPaths` gives. A client's files are in a folder that we do not know, so any depth matches. */
export function restrictedClientPaths(pattern: string): PathTest {
  return allUnder("", `**/${pattern.replace(/^[~.]?\/+|\/$/g, "")}`, "/");
}

export function anyOf(tests: readonly PathTest[]): PathTest {
  return (path, partly) => tests.some((test) => test(path, partly));
}

/**
 * Makes a test from the pattern's leading steps that have no wildcard, and the rest, so that a folder's own name is
 * never read as a pattern. On Windows, a pattern that starts with one `/` holds on every drive.
 */
function onEachDrive(
  pattern: string,
  workspace: string,
  platform: Platform,
  testOf: (base: string, rest: string) => PathTest,
): PathTest {
  const steps = pattern.replace(/\/$/, "/**").split("/");
  const wild = steps.findIndex((step) => /[*?[(\\]/.test(step));
  const rest = wild < 0 ? [] : steps.splice(wild);
  const start = expandHome(steps.map((step) => `${step}/`).join(""), platform.home());
  const from = (folder: string): PathTest => testOf(platform.path.resolve(folder, start), rest.join("/"));
  if (platform.name !== "win32" || !/^\/(?!\/)/.test(pattern)) return from(workspace);

  const tests = new Map<string, PathTest>();
  return (path, partly) => {
    const drive = /^[a-z]:\\/i.exec(path)?.[0] ?? workspace;
    const test = tests.get(drive) ?? from(drive);
    tests.set(drive, test);
    return test(path, partly);
  };
}

function allUnder(base: string, rest: string, sep: string): PathTest {
  return below(base, [rest, rest ? `${rest}/**` : "**"], folded, sep);
}

/** An empty `base` is above every drive and share. */
function below(base: string, patterns: readonly string[], fold: (path: string) => string, sep: string): PathTest {
  const slashed = (path: string): string => `/${fold(path).replaceAll(sep, "/")}/`.replace(/\/+/g, "/");
  const root = slashed(base);
  const globs = patterns.map((pattern) => new Minimatch(`/${fold(pattern)}`, GLOB));
  return (given, partly = false) => {
    const path = slashed(given);
    if (partly && root.startsWith(path)) return true;
    if (!path.startsWith(root)) return false;
    const inner = `/${path.slice(root.length, -1)}`;
    // With the slash, `src/**` matches the folder `src` too.
    return globs.some((glob) => glob.match(inner, partly) || glob.match(`${inner}/`));
  };
}
