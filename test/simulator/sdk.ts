import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach } from "vitest";
import { type SimulatorOptions, startSimulator } from "../../src/simulator/index.ts";

/** One simulator and the real SDK, which reads its backend's address as it is imported. Call it once a file. */
export async function sdkOnSimulator(options: SimulatorOptions = {}) {
  const sim = await startSimulator({ apiKeys: ["good-key"], ...options });
  process.env.CURSOR_BACKEND_URL = sim.url;
  const sdk = await import("@cursor/sdk");
  const cwd = mkdtempSync(join(process.env.HOME as string, "workspace-"));
  const agents = [];
  beforeEach(() => sim.reset());
  afterAll(async () => {
    for (const agent of agents) await agent[Symbol.asyncDispose]();
    await sim.close();
  });

  async function createAgent({ local = {}, ...rest } = {}) {
    const agent = await sdk.Agent.create({
      apiKey: "good-key",
      model: { id: "sim-plain" },
      ...rest,
      local: { cwd, enableAgentRetries: false, ...local },
    });
    agents.push(agent);
    return agent;
  }

  /** Plays one turn, and rethrows what its script threw. */
  async function turn(script, { agent = undefined, message = "Hello", ...options } = {}) {
    sim.script = script;
    const updates = [];
    const onDelta = ({ update }) => void updates.push(update);
    const result = await (await (agent ?? (await createAgent(options))).send(message, { onDelta })).wait();
    const run = sim.runs.at(-1);
    if (run?.error) throw run.error;
    return { result, run, updates, of: (type) => updates.filter((update) => update.type === type) };
  }

  return { sim, sdk, cwd, createAgent, turn };
}

export function tool(execute) {
  return { description: "A tool", inputSchema: { type: "object", properties: { n: { type: "number" } } }, execute };
}
