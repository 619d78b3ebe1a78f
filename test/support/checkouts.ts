import { afterAll, afterEach, expect } from "vitest";
import { useAgents } from "./agents.ts";
import { startGitServer } from "./git-server.ts";

export const configOf = (config) => ({ "agent.ts": `export default ${JSON.stringify(config)};` });

/** A gateway in this process and a Git server, for a whole test file. */
export async function useCheckouts() {
  const [hosted, server] = await Promise.all([useAgents(), startGitServer()]);
  const { api, agent, sim } = hosted;
  afterAll(() => server.close());
  afterEach(() => {
    server.hooks.intercept = async () => false;
  });

  /** Runs a first turn of an agent, which must complete. */
  async function open(name, request = {}) {
    const turn = await api.start(name, "Go", request);
    expect(await api.settled(turn)).toMatchObject({ outcome: "completed" });
    const { workspace, checkout } = await api.session(turn);
    return { ...turn, workspace, branch: checkout?.branch };
  }

  return {
    ...hosted,
    server,
    open,
    /** Opens a session of a new agent that checks this repository out, and may push. */
    checkOut: ({ url }, files = {}) =>
      open(
        agent({
          ...configOf({ checkout: { url } }),
          "policy.yaml": "rules: [{ tool: git_push, action: allow }]",
          ...files,
        }),
      ),
    async diff({ id }, query = "") {
      const response = await api.request("GET", `/v1/sessions/${id}/diff${query}`);
      if (!response.ok) throw new Error(`${response.status} ${(await response.json()).error.message}`);
      return Buffer.from(await response.arrayBuffer());
    },
    /** Starts a turn in which the model calls `git_push`. */
    async push(session, args = {}) {
      sim.script = async (run) => {
        await run.call([{ name: "git_push", args }]);
        run.text("Done.");
      };
      const turn = await api.send(session, `Push ${Math.random()}`);
      return { turn, result: async () => (await api.settled(turn)) && api.event(turn, "tool.finished") };
    },
  };
}
