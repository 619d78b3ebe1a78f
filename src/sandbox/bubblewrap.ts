/** The sandbox on Linux. */
import { existsSync, statSync } from "node:fs";
import { accessTo, type Bounds, type PathRule, pinnedFolders } from "./bounds.ts";

/** The arguments of `bwrap` that come before the program. The sandbox has its own processes, and only a loopback. */
export function bubblewrapArguments(bounds: Bounds): string[] {
  const pins = pinnedFolders(bounds).map((path): PathRule => ({ path, access: "write" }));
  // Mounting on a path that is not there would create it.
  const rules = [...pins, ...bounds.rules]
    .filter(({ path }) => existsSync(path))
    .sort((one, other) => one.path.length - other.path.length);
  const isEmptied = ({ path, access }: PathRule): boolean => access === "none" && statSync(path).isDirectory();
  const mount = (rule: PathRule): string[] => {
    if (isEmptied(rule)) return ["--tmpfs", rule.path];
    if (rule.access === "none") return ["--ro-bind", "/dev/null", rule.path];
    return [rule.access === "write" ? "--bind" : "--ro-bind", rule.path, rule.path];
  };
  const showsRoot = rules[0]?.path === "/";
  return [
    ...["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"],
    ...rules.slice(0, showsRoot ? 1 : 0).flatMap(mount),
    ...["--tmpfs", "/tmp"],
    ...rules.slice(showsRoot ? 1 : 0).flatMap(mount),
    ...["--proc", "/proc", "--dev", "/dev"],
    ...bounds.links.flatMap(({ path, target }) =>
      accessTo(bounds, path) === "none" ? ["--symlink", target, path] : [],
    ),
    // Otherwise a write outside the bounds would seem to work, and be lost.
    ...[...rules.filter(isEmptied).map(({ path }) => path), ...(showsRoot ? [] : ["/"])].flatMap((path) => [
      "--remount-ro",
      path,
    ]),
    ...["--chdir", "/", "--"],
  ];
}
