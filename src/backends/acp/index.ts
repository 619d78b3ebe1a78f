import { resolve, sep } from "node:path";
import type { Backend } from "../../core/backend.ts";
import { inParts } from "../cursor/parts.ts";
import type { Environment } from "./environment.ts";
import { type Folder, removeStaleFolders } from "./folder.ts";
import { Pool } from "./pool.ts";
import { findFlags } from "./process.ts";
import { AcpRun } from "./run.ts";

/** Cursor drops an MCP request after about 60 s, and makes a step's calls within milliseconds of each other. */
const TIMING = { holdMs: 45_000, quietMs: 250, listMs: 5000, startMs: 60_000 };

interface AcpBackendOptions {
  /** Names the executable in `CURSOR_AGENT_BIN`. The agent gets only the part that it needs. */
  readonly env: Environment;
  readonly maxProcesses: number;
  /** How long a process is kept for its conversation's next turn. */
  readonly idleMs: number;
  readonly timing?: Partial<typeof TIMING>;
}

/** Starts the first process, and does not wait for it: a CLI that is missing or signed out fails only requests. */
export async function createAcpBackend({ env, timing, ...limits }: AcpBackendOptions): Promise<Backend> {
  await removeStaleFolders();
  const agentEnv = { ...env, CURSOR_AGENT_BIN: commandIn(env) };
  let found: Promise<readonly string[]> | undefined;
  const flags = (folder: Folder): Promise<readonly string[]> => {
    found ??= findFlags(agentEnv, folder);
    return found;
  };
  const options = { ...limits, ...TIMING, ...timing, env: agentEnv, flags };
  const pool = new Pool(options);
  const runs = new Set<AcpRun>();
  pool.warm([]);

  return {
    name: "acp",
    gatesBuiltins: false,
    maxRuns: limits.maxProcesses,

    models: async () => pool.any().models(),

    inParts,

    start(request) {
      const run = new AcpRun(pool, options, request);
      runs.add(run);
      void run.ended.then(() => runs.delete(run));
      return run;
    },

    close() {
      for (const run of runs) run.cancel();
      return pool.close();
    },
  };
}

/** The agent starts in a folder of its own, where a relative path would lead nowhere. */
function commandIn({ CURSOR_AGENT_BIN: named }: Environment): string | undefined {
  return named?.includes("/") || named?.includes(sep) ? resolve(named) : named;
}
