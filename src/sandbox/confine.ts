/** Puts a program in this system's sandbox. There is no fallback: without one, nothing runs. */
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { CaretgateError } from "../core/error.ts";
import { failure } from "../core/failure.ts";
import { followLinks } from "../policy/paths.ts";
import { accessTo, type Bounds } from "./bounds.ts";
import { bubblewrapArguments } from "./bubblewrap.ts";
import type { Network } from "./network.ts";
import { seatbeltArguments } from "./seatbelt.ts";

const INSTALL = "Install bubblewrap: `apt install bubblewrap`, `dnf install bubblewrap` or `pacman -S bubblewrap`.";
const NAMESPACES =
  "bubblewrap needs unprivileged user namespaces, which a container or AppArmor may forbid: see docs/sandbox.md.";

export function assertSandboxExists(): void {
  if (process.platform === "linux" || process.platform === "darwin") return;
  throw noSandbox("Sandboxes need Linux or macOS. On Windows, run Caretgate in WSL 2.");
}

/** The command line that comes before the program. */
export function confinement(bounds: Bounds, { ports }: Network): string[] {
  if (process.platform === "darwin") return ["/usr/bin/sandbox-exec", ...seatbeltArguments(bounds, ports)];
  // It runs outside the sandbox, so it must not be one that a command could have put on the PATH.
  const bwrap = onPath("bwrap").find((path) => accessTo(bounds, followLinks(join(path, ".."))) !== "write");
  if (!bwrap) throw noSandbox(INSTALL);
  return [bwrap, ...bubblewrapArguments(bounds)];
}

/** `said` is what the sandbox's program printed as it failed. */
export function failedToConfine(said: string): CaretgateError {
  return noSandbox(
    /namespace|uid map|not permitted/i.test(said) && process.platform === "linux" ? `${said}. ${NAMESPACES}` : said,
  );
}

/** Every file of this name on the gateway's PATH. */
export function onPath(name: string): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, name)).filter(existsSync);
}

function noSandbox(reason: string): CaretgateError {
  return failure(`The agent needs a sandbox, and this host cannot provide one. ${reason}`);
}
