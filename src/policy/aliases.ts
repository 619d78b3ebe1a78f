// The other names that Windows and macOS have for a file. Nothing here looks at a disk.
import { posix } from "node:path";

/** Turns `\\?\C:\a` into `C:\a`, and `\\?\UNC\host\share` into `\\host\share`. The path may have either slash. */
export function withoutNamespace(path: string): string {
  return path.replace(/^(?:[\\/]{2}[?.]|[\\/]\?\?)[\\/](?:(?=[a-z]:)|(unc[\\/]))/i, (_, unc) => (unc ? "//" : ""));
}

/** Whether a Windows path names a device or a volume, or has a step such as `.. `, which programs read differently. */
export function isObscureOnWindows(path: string): boolean {
  const steps = path.split(/[\\/]/);
  return /^([\\/]{2}[?.]|[\\/]\?\?)[\\/]/.test(path) || steps.some((step) => /^(?!\.\.?$)[. ]+(:|$)/.test(step));
}

/**
 * The file that Windows opens for a path, without a stream's name or the dots and spaces that end a step. A share such
 * as `\\host\c$` is taken for our own drive, since the host may be any of this machine's names.
 */
export function openedOnWindows(path: string): string {
  const local = path.replace(/^[\\/]{2}[^\\/]+[\\/]([a-z])\$(?:[\\/]|$)/i, "$1:\\");
  const [drive = ""] = /^[a-z]:/i.exec(local) ?? [];
  const opened = (step: string): string => step.replace(/:.*/s, "").replace(/(?<=[^. ])[. ]+$/, "");
  return drive + local.slice(drive.length).replace(/[^\\/]+/g, opened);
}

/** The usual name of a file that macOS also shows under the data volume, or behind a prefix for its resolver. */
export function openedOnMac(path: string): string {
  return path.replace(/^(\/\.nofollow|\/\.resolve\/\d+|\/System\/Volumes\/Data)+(\/|$)/i, "/");
}

/**
 * What the path of a gateway's client may name, on whichever system the client runs. Each is written from a root of `/`,
 * with a drive as its first step: `/C:/work/a`.
 */
export function clientPaths(path: string): string[] {
  const slashed = withoutNamespace(path).replaceAll("\\", "/");
  // Git Bash, Cygwin and WSL show a drive as a folder.
  const onDrive = slashed.replace(/^(?:\/mnt|\/cygdrive)?\/([a-z])(?=\/|$)/i, "$1:");
  const opened = openedOnWindows(onDrive).replace(/^[a-z]:/i, "$&/");
  return [slashed, opened].map((name) => posix.join("/", name.replaceAll("\\", "/")));
}
