import { join } from "node:path";
import { afterAll, afterEach, expect, vi } from "vitest";
import { loadSettings } from "../../src/app/settings/load.ts";
import { startGateway } from "../../src/app/wiring.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { scratchDir } from "./command.ts";
import { tree } from "./tree.ts";

/** The source of a tool. `body` is that of its `execute(input, ctx)`. */
export const toolFile = (body, more = "") => `
  import { defineTool } from "caretgate";
  import { appendFileSync } from "node:fs";
  export default defineTool({
    description: "A tool",
    inputSchema: { type: "object", properties: { text: { type: "string" } } },
    ${more}
    async execute(input, ctx) { ${body} },
  });`;

/** A tool that leaves a line in the workspace's notes.txt each time that it runs. */
export const NOTE = `appendFileSync(ctx.workspace + "/notes.txt", input.text + "\\n"); return "noted";`;

/** The sessions API of the gateway at `target.url`. */
export function sessionsClient(target) {
  const request = (method, path, body = undefined, options = {}) =>
    fetch(target.url + path, {
      ...options,
      method,
      headers: { authorization: `Bearer ${target.apiKey}`, ...options.headers },
      body: body && JSON.stringify(body),
    });
  const call = async (...args) => {
    const response = await request(...args);
    const body = await response.json();
    if (!response.ok) throw new Error(`${response.status} ${body.error.message}`);
    return body;
  };
  const soon = (check) => vi.waitFor(check, { timeout: 45_000, interval: 15 });
  const api = {
    request,
    get: (path) => call("GET", path),
    post: (path, body = undefined) => call("POST", path, body),
    delete: (path) => call("DELETE", path),
    start: (agent, message = "Go", more = {}) => api.post("/v1/sessions", { agent, message, ...more }),
    send: ({ id }, message, more = {}) => api.post(`/v1/sessions/${id}/messages`, { message, ...more }),
    session: ({ id }) => api.get(`/v1/sessions/${id}`),
    async events({ id }) {
      const events = [];
      for (let page = { hasMore: true }; page.hasMore; ) {
        page = await api.get(`/v1/sessions/${id}/events?after=${events.length}`);
        events.push(...page.events);
      }
      return events;
    },
    /** Waits for an event of a turn. */
    event(turn, type) {
      const events = [];
      return soon(async () => {
        events.push(...(await api.get(`/v1/sessions/${turn.id}/events?after=${events.length}`)).events);
        const found = events.findLast((event) => event.type === type && event.turnId === turn.turnId);
        if (!found) throw new Error(`No ${type} in ${events.map((event) => event.error?.message ?? event.type)}`);
        return found;
      });
    },
    settled: (turn) => api.event(turn, "turn.settled"),
    approval: ({ id }) =>
      soon(async () => {
        const found = (await api.get("/v1/approvals")).approvals.find(({ sessionId }) => sessionId === id);
        if (!found) throw new Error(`No approval in ${JSON.stringify(await api.session({ id }))}`);
        return found;
      }),
    decide: ({ id }, decision, reason = undefined) => api.post(`/v1/approvals/${id}`, { decision, reason }),
  };
  return api;
}

/** Serves a folder of agents, to which each test adds its own, in this process and for a whole test file. */
export async function useAgents({ agents = {}, ...flags } = {}) {
  const sim = await startSimulator();
  const apiKey = "gateway-key";
  Object.assign(process.env, { CURSOR_BACKEND_URL: sim.url, CURSOR_API_KEY: "cursor-key", CARETGATE_API_KEY: apiKey });
  const dir = tree({ "plain/instructions.md": "Be brief.", ...agents });
  const dataDir = scratchDir();
  const gateway = await startGateway(loadSettings({ port: "0", logLevel: "silent", agents: dir, dataDir, ...flags }));
  let count = 0;

  afterEach(() => {
    const { runs } = sim;
    sim.reset();
    for (const run of runs) expect(run.error).toBeUndefined();
  });
  afterAll(async () => {
    await gateway.close();
    await sim.close();
  });
  return {
    sim,
    dir,
    dataDir,
    url: gateway.url,
    api: sessionsClient({ url: gateway.url, apiKey }),
    /** Makes an agent, and gives its name. */
    agent(files = {}) {
      const name = `agent-${++count}`;
      tree({ "instructions.md": "Be brief.", ...files }, join(dir, name));
      return name;
    },
  };
}
