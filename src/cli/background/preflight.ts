import { once } from "node:events";
import { createServer } from "node:net";
import { listenFailure } from "../../app/address.ts";
import { portOf, runningGateways } from "../../app/running.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import type { Settings } from "../../app/settings/table.ts";
import { commandLine } from "../../core/advice.ts";
import { failure } from "../../core/failure.ts";

/** Fails for the usual reasons that a gateway cannot start, so that one which works is not stopped for nothing. */
export async function checkStartable(flags: Flags, env: NodeJS.ProcessEnv): Promise<void> {
  const settings = loadSettings(flags, env);
  const { demo, backend, dataDir, policy } = settings;
  if (policy) await (await import("../../policy/index.ts")).loadPolicyFile(policy);
  if (!demo && backend !== "acp") await (await import("../../app/credential.ts")).cursorKey(dataDir, env);
  await checkAddress(settings);
}

async function checkAddress({ dataDir, host, port }: Settings): Promise<void> {
  const holder = runningGateways(dataDir).find((gateway) => portOf(gateway) === port);
  if (holder?.mode === "foreground")
    throw failure(`A gateway in a terminal has port ${port}. End it first: ${commandLine(`stop --port ${port}`)}`);
  // The gateway that is being replaced will give up its port.
  const server = createServer().listen(holder ? 0 : port, host);
  await once(server, "listening").catch((caught: unknown) => Promise.reject(listenFailure(host, port, caught)));
  await once(server.close(), "close");
}
