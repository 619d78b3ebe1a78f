import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { OWNER } from "../../core/ids.ts";
import { commandWithSettings } from "../command.ts";

const EXIT_STATUS = { completed: 0, failed: 1, cancelled: 130 } as const;

export const run = commandWithSettings("run", ["agents", "policy", "backend", "http1", "demo"])
  .description("run one turn of an agent, asking for approvals here")
  .argument("<agent>", "an agent's folder, or its name under --agents (default: ./agents)")
  .argument("<message>")
  .option("--key <key>", "continue the session with this key")
  .option("--workspace <dir>", "work in this folder, inside one of the agent's workspaceRoots")
  .option("--ref <ref>", "start the agent's checkout at this branch, tag or commit")
  .action(async (name: string, message: string, flags: Flags & { key?: string; workspace?: string; ref?: string }) => {
    const settings = loadSettings(flags);
    const isFolder = !settings.agents && existsSync(join(name, "instructions.md"));
    const [dir, agent] = isFolder
      ? [dirname(resolve(name)), basename(resolve(name))]
      : [settings.agents ?? resolve("agents"), name];
    const [{ hostAlone }, { showTurn }] = await Promise.all([
      import("../../app/hosting.ts"),
      import("../output/terminal-turn.ts"),
    ]);

    const hosting = await hostAlone(settings, dir);
    try {
      const sessions = hosting.host.sessionsOf(OWNER);
      const { key, workspace, ref } = flags;
      const started = await sessions.create({ agent, message, key, ref, workspace: workspace && resolve(workspace) });
      process.exitCode = EXIT_STATUS[await showTurn(sessions, started)];
    } finally {
      await hosting.close();
    }
    // The SDK and the agent's own tools may hold sockets open.
    process.stdout.write("", () => process.exit());
  });
