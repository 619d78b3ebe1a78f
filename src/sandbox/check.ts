import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { failedToConfine } from "./confine.ts";
import { removeFolder } from "./folders.ts";
import { CLOSED } from "./settings.ts";
import { Shells } from "./shells.ts";

/** Runs a command in a real sandbox. Rejects with what to install or change if this host cannot provide one. */
export async function trySandbox(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "caretgate-check-"));
  const shells = new Shells({ homesDir: folder, hidden: [], onError: () => {} });
  const settings = {
    sandbox: CLOSED,
    env: {},
    git: undefined,
    workspace: folder,
    outputDir: join(folder, "output"),
    hidden: [],
  };
  try {
    const { exitCode, stderr } = await shells.of("check", settings, 0).run("true");
    if (exitCode !== 0) throw failedToConfine(stderr.trim());
  } finally {
    await shells.close();
    await removeFolder(folder);
  }
}
