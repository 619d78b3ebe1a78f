import type { Sessions } from "./agents/sessions/sessions.ts";
import { isSupportedNode, NODE_REQUIREMENT } from "./app/node-version.ts";
import { OWNER } from "./core/ids.ts";

export type { AgentConfig, ToolConfig, ToolContext } from "./agents/definitions/define.ts";
export { defineAgent, definePolicy, defineTool } from "./agents/definitions/define.ts";
export { CaretgateError } from "./core/error.ts";
export type { SessionEvent } from "./core/session.ts";
export type { Sessions };

/** As the flags of `caretgate serve`. Other settings, and the Cursor credential, come from where they do for it. */
export interface CaretgateOptions {
  readonly agents: string;
  readonly dataDir?: string;
  readonly policy?: string;
  readonly config?: string;
  readonly demo?: boolean;
}

export interface Caretgate {
  /** The owner's sessions, which are also those of the gateway's key. */
  readonly sessions: Sessions;
  /** A user's sessions. While the gateway has no users, any name will do, and runs on the owner's account. */
  sessionsOf(caller: string): Sessions;
  close(): Promise<void>;
}

/** Hosts agents in this process, as `caretgate serve --agents` does, without listening on a port. */
export async function createCaretgate(options: CaretgateOptions): Promise<Caretgate> {
  if (!isSupportedNode(process.versions)) throw new Error(`Caretgate needs ${NODE_REQUIREMENT}.`);
  // Loaded late, since every agent's files import this module for the `define…` functions alone.
  const [{ hostAlone }, { loadSettings }] = await Promise.all([
    import("./app/hosting.ts"),
    import("./app/settings/load.ts"),
  ]);
  const settings = loadSettings(options);
  const { host, close } = await hostAlone(settings, settings.agents ?? options.agents);
  await host.serve(OWNER).catch(async (caught: unknown) => {
    await close();
    throw caught;
  });
  return { sessions: host.sessionsOf(OWNER), sessionsOf: (caller) => host.sessionsOf(caller), close };
}
