import { type Flags, loadSettings } from "../../app/settings/load.ts";

/** Fails for the usual reasons that a gateway cannot start, so that one which works is not stopped for nothing. */
export async function checkStartable(flags: Flags, env: NodeJS.ProcessEnv): Promise<void> {
  const { demo, backend, dataDir, policy } = loadSettings(flags, env);
  if (policy) await (await import("../../policy/index.ts")).loadPolicyFile(policy);
  if (!demo && backend !== "acp") await (await import("../../app/credential.ts")).cursorKey(dataDir, env);
}
