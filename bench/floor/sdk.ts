// The floor of the `sdk` route: the SDK by its public API, warm, with its store in memory. It uses nothing of the product.
import { createAgentPlatform, type FileSystem, type LocalAgentStore, type SDKAgent } from "@cursor/sdk";
import { LRUCache } from "lru-cache";
import { type Client, relay, type Start } from "./relay.ts";

/** What the SDK has stored, by agent. */
const stored = new Map<string, Map<string, unknown>>();
const read = async (agentId: string, id: string): Promise<never> => (stored.get(agentId)?.get(id) ?? null) as never;
async function write<T>(agentId: string, id: string, value: T): Promise<T> {
  stored.set(agentId, (stored.get(agentId) ?? new Map()).set(id, value));
  return value;
}

function table<Get, Put>(get: Get, put: Put): { get: Get; create: Put; update: Put; list: never; delete: never } {
  return { get, create: put, update: put, list: (async () => ({ items: [] })) as never, delete: undefined as never };
}

const localStore: LocalAgentStore = {
  persistRunEvents: false,
  agents: table(
    ({ agentId }) => read(agentId, "agent"),
    ({ agent }) => write(agent.agentId, "agent", agent),
  ),
  runs: table(
    ({ agentId, runId }) => read(agentId, runId),
    ({ run }) => write(run.agentId, run.runId, run),
  ),
  checkpoints: table(
    ({ agentId, blobId }) => read(agentId, blobId),
    async ({ agentId, blobId, data }) => void write(agentId, blobId, data),
  ),
  runEvents: undefined as never,
};

const cwd = process.cwd();
const sdk = await createAgentPlatform({ localStore, workspaceRef: cwd });
const local = { cwd, settingSources: ["project" as const], enableAgentRetries: false };
await sdk.prewarmLocalWorkspace({ apiKey: "key", local });

/** An agent stays open for its follow-up. */
const agents = new LRUCache<string, SDKAgent>({
  max: 64,
  dispose(agent) {
    agent.close();
    stored.delete(agent.agentId);
  },
});

function createAgent({ system, tools }: Start, client: Client): Promise<SDKAgent> {
  // The system prompt is the one file of a tree in memory.
  const fs = {
    stat: async (path: string) => ({ kind: path === "/" ? "directory" : "file" }),
    read: async (path: string) => (path === "/AGENTS.md" ? system : Promise.reject(new Error("No such file."))),
    async *list() {},
  } as unknown as FileSystem;
  const customTools = tools.map(({ name, description, parameters }) => {
    const execute = (args: Record<string, unknown>, { toolCallId = "" }): Promise<string> =>
      new Promise((resolve) => client.park(toolCallId, name, args, resolve));
    return [name, { description, inputSchema: parameters, execute }];
  });
  return sdk.createAgent({
    apiKey: "key",
    model: { id: "sim-plain" },
    tools: tools.length > 0 ? ["mcp"] : [],
    local: { ...local, fs, customTools: Object.fromEntries(customTools) },
  });
}

relay(async (start, client) => {
  const agent = agents.get(start.key) ?? (await createAgent(start, client));
  const run = await agent.send(start.text, {
    onDelta: ({ update }) => void (update.type === "text-delta" && client.send({ content: update.text })),
  });
  await run.wait();
  client.end();
  agents.set(start.key, agent);
});
