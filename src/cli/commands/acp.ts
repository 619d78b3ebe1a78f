import { Readable } from "node:stream";
import { manifest } from "../../app/manifest.ts";
import type { Flags } from "../../app/settings/load.ts";
import { failure } from "../../core/failure.ts";
import { OWNER } from "../../core/ids.ts";
import { commandWithSettings } from "../command.ts";
import { AGENT_ARGUMENT, locateAgent } from "../one-agent.ts";

export const acp = commandWithSettings("acp", ["agents", "policy", "backend", "http1", "demo"])
  .description("serve an agent to an editor, over ACP on standard input and output")
  .argument("<agent>", AGENT_ARGUMENT)
  .action(async (given: string, flags: Flags) => {
    const { stdin, stdout, stderr } = process;
    const print = stdout.write.bind(stdout);
    // Whatever the agent's own code prints would break the protocol.
    stdout.write = stderr.write.bind(stderr);

    const { settings, dir, agent } = locateAgent(given, flags);
    const [{ hostAlone }, { serveAcp }, { ndJsonStream }] = await Promise.all([
      import("../../app/hosting.ts"),
      import("../../channels/acp/serve.ts"),
      import("@agentclientprotocol/sdk"),
    ]);
    const openFolders = new Set<string>();
    const hosting = await hostAlone(settings, dir, { openFolders });
    try {
      const sessions = hosting.host.sessionsOf(OWNER);
      const found = (await sessions.agents()).find(({ name }) => name === agent);
      if (!found || found.problem) throw failure(found?.problem ?? `There is no agent "${agent}" in ${dir}.`);

      const leave = (): void => void stdin.destroy();
      for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, leave);
      for (const stream of [stdout, stderr]) stream.on("error", leave);
      const output = new WritableStream<Uint8Array>({
        write: (bytes) => new Promise((resolve) => print(bytes, () => resolve())),
      });
      const stream = ndJsonStream(output, Readable.toWeb(stdin) as ReadableStream<Uint8Array>);
      await serveAcp(stream, { sessions, agent, version: manifest.version, onFolder: (path) => openFolders.add(path) });
    } finally {
      await hosting.close();
    }
    // The SDK and the agent's own tools may hold sockets open.
    process.exit();
  });
