import type {
  LocalAgentStore,
  LocalAgentStoreAgents,
  LocalAgentStoreCheckpoints,
  LocalAgentStoreRuns,
} from "@cursor/sdk";
import type { AgentState } from "./agent-state.ts";

/**
 * The SDK's store, as a view of the open conversations by agent id. Taking one out of the map frees all of it, and
 * late writes to it go nowhere. The SDK lists and deletes only when it is asked to, and we never ask.
 */
export function storeOver(open: ReadonlyMap<string, AgentState>): LocalAgentStore {
  const saveAgent: LocalAgentStoreAgents["create"] = async ({ agent }) => {
    open.get(agent.agentId)?.saveAgent(agent);
    return agent;
  };
  const saveRun: LocalAgentStoreRuns["create"] = async ({ run }) => {
    open.get(run.agentId)?.runs.set(run.runId, run);
    return run;
  };
  const saveBlob: LocalAgentStoreCheckpoints["create"] = async ({ agentId, blobId, data }) => {
    open.get(agentId)?.writeBlob(blobId, data);
  };
  return {
    persistRunEvents: false,
    agents: {
      get: async ({ agentId }) => open.get(agentId)?.agent ?? null,
      create: saveAgent,
      update: saveAgent,
      list: unused,
      delete: unused,
    },
    runs: {
      get: async ({ agentId, runId }) => open.get(agentId)?.runs.get(runId) ?? null,
      create: saveRun,
      update: saveRun,
      // The exception: a resumed agent counts its own runs.
      list: async (input) => ({
        items: (input?.filter?.agentIds ?? []).flatMap((id) => [...(open.get(id)?.runs.values() ?? [])]),
      }),
      delete: unused,
    },
    checkpoints: {
      get: async ({ agentId, blobId }) => (await open.get(agentId)?.readBlob(blobId)) ?? null,
      create: saveBlob,
      update: saveBlob,
      list: unused,
      delete: unused,
    },
    runEvents: { append: unused, list: unused, delete: unused },
  };
}

async function unused(): Promise<never> {
  throw new Error("This store holds only the agents of open runs.");
}
