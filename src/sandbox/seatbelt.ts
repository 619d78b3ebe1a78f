/** The sandbox on macOS. */
import { type Bounds, foldersAbove, pinnedFolders } from "./bounds.ts";

/** What a process needs to start. Of the system's services it gets only user names, logging and certificate checks. */
const BASE = [
  "(version 1)",
  "(deny default)",
  "(allow process-exec process-fork ipc-posix-sem ipc-posix-shm pseudo-tty)",
  "(allow signal process-info* (target same-sandbox))",
  // The names under `kern.proc` give other processes' arguments and environment.
  '(allow sysctl-read (require-not (sysctl-name-prefix "kern.proc")))',
  '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger" "com.apple.trustd.agent"))',
  '(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))',
  '(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/dtracehelper") (subpath "/dev/fd"))',
  '(allow file-read-metadata (literal "/dev" "/dev/stdin" "/dev/stdout" "/dev/stderr"))',
  "(allow system-socket (socket-domain AF_UNIX))",
];

/**
 * The arguments of `sandbox-exec` that come before the program. `ports` are those of this machine that it may connect
 * to. In a profile the last rule that matches holds. Paths are parameters, so that none is read as a rule.
 */
export function seatbeltArguments(bounds: Bounds, ports: readonly (number | "*")[]): string[] {
  const paths: string[] = [];
  const param = (path: string): string => `(param "P${paths.push(path) - 1}")`;
  const named = [...bounds.rules.filter(({ access }) => access !== "none"), ...bounds.links];
  const onTheWay = new Set([
    ...named.flatMap(({ path }) => foldersAbove(path)),
    ...bounds.links.map(({ path }) => path),
  ]);
  const profile = [
    ...BASE,
    ...bounds.rules.flatMap(({ path, access }) => {
      const inside = `(subpath ${param(path)})`;
      if (access === "read") return `(allow file-read* file-map-executable ${inside})`;
      const verb = access === "write" ? "allow" : "deny";
      return [
        `(${verb} file-read* file-map-executable file-write* ${inside})`,
        `(${verb} network-bind network-inbound (local unix-socket ${inside}))`,
        `(${verb} network-outbound (remote unix-socket ${inside}))`,
      ];
    }),
    ...[...onTheWay].map((path) => `(allow file-read-metadata (literal ${param(path)}))`),
    ...pinnedFolders(bounds).map((path) => `(deny file-write-unlink (literal ${param(path)}))`),
    ...ports.map((port) => `(allow network-outbound (remote tcp "localhost:${port}"))`),
  ];
  return ["-p", profile.join("\n"), ...paths.flatMap((path, index) => ["-D", `P${index}=${path}`]), "--"];
}
