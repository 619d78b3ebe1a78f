// What the policy needs to know of the system whose calls it judges.
import { readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import path, { type PlatformPath } from "node:path";
import type { PolicyContext } from "./policy.ts";

export interface Platform {
  readonly name: NodeJS.Platform;
  readonly path: PlatformPath;
  /** The language of the `shell` tool's lines. */
  readonly shell: "bash" | "powershell";
  home(): string;
  /** Where a symbolic link or a junction points, if the path is one. */
  readLink(path: string): string | undefined;
  /** The system's own name for a file that exists. On Windows it undoes short names and substituted drives. */
  trueName(path: string): string | undefined;
}

/** A context, with the platform that its paths are on. */
export interface Scene extends PolicyContext {
  readonly platform: Platform;
}

export const HOST: Platform = {
  name: process.platform,
  path,
  // The SDK chooses its shell by the same signs.
  shell: process.platform === "win32" || /pwsh|powershell/.test(process.env.SHELL ?? "") ? "powershell" : "bash",
  home: homedir,
  readLink: (link) => unlessMissing(() => readlinkSync(link)),
  trueName: (file) => unlessMissing(() => realpathSync.native(file)),
};

function unlessMissing(look: () => string): string | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
