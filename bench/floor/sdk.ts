// The floor of the `sdk` route. It has the gateway's settings for the SDK: warm, stored in memory, on a virtual tree.
import type { SDKAgent, SDKCustomTool } from "@cursor/sdk";
import { LRUCache } from "lru-cache";
import { AgentState } from "../../src/backends/sdk/agent-state.ts";
import { Runtime } from "../../src/backends/sdk/runtime.ts";
import { Scratch } from "../../src/backends/sdk/scratch.ts";
import { onVirtualTree } from "../../src/backends/sdk/tree.ts";
import { type Client, relay, type Start } from "./relay.ts";

const runtime = new Runtime("key", await Scratch.create("."));
await (await runtime.platform()).warm;

/** An agent stays open for its follow-up. */
const agents = new LRUCache<string, SDKAgent>({
  max: 64,
  dispose(agent) {
    agent.close();
    runtime.agentStates.delete(agent.agentId);
  },
});

async function createAgent(start: Start, client: Client): Promise<SDKAgent> {
  const agentState = new AgentState(`agent-${crypto.randomUUID()}`, undefined, () => {});
  const { agentId } = agentState;
  runtime.agentStates.set(agentId, agentState);
  const { sdk, options } = await onVirtualTree(runtime, start as never, undefined as never).enter(agentId);
  const tools = start.tools.map(({ name, description, inputSchema }) => {
    const execute: SDKCustomTool["execute"] = (args, { toolCallId = "" }) =>
      new Promise<string>((resolve) => client.park(toolCallId, name, args, resolve));
    return [name, { description, inputSchema, execute }];
  });
  const local = { ...options.local, customTools: Object.fromEntries(tools) };
  return sdk.createAgent({ ...options, agentId, model: { id: "sim-plain" }, local });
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
