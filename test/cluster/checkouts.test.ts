// Two gateway processes on one PostgreSQL database, with their workspaces on a shared volume.
import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { NOTE, sessionsClient, toolFile } from "../support/agents.ts";
import { serve } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { commit, startGitServer } from "../support/git-server.ts";
import { tree } from "../support/tree.ts";
import { usePostgres } from "./postgres.ts";

const postgres = await usePostgres();
const apiKey = "gateway-key";

test("nodes take turns on a mirror and in a borrowed folder, and outlast the one that held them", async () => {
  const server = await startGitServer();
  const sim = await startSimulator({
    async script(run) {
      if (run.shown.includes("Ask") && !run.shown.includes("noted"))
        await run.call([{ name: "note", args: { text: "a" } }]);
      run.text("Done.");
    },
  });
  onTestFinished(() => Promise.all([server.close(), sim.close()]).then(() => {}));
  const [repo, cwd, folder] = [server.repository(), tree({}), tree({})];
  const config = (more = {}) => ({
    "fixer/agent.ts": `export default ${JSON.stringify({ checkout: { url: repo.url }, cwd, workspaceRoots: [folder], ...more })}`,
  });
  const agents = tree({
    ...config(),
    "fixer/instructions.md": "Fix.",
    "fixer/tools/note.ts": toolFile(NOTE, "needsApproval: true,"),
  });
  const env = {
    CURSOR_BACKEND_URL: sim.url,
    CURSOR_API_KEY: "cursor-key",
    CARETGATE_API_KEY: apiKey,
    CARETGATE_AGENTS: agents,
  };
  const url = await postgres.newDatabase();
  async function startNode() {
    const { child, baseUrl } = await serve(["--database-url", url], env);
    return { child, ...sessionsClient({ url: new URL(baseUrl).origin, apiKey }) };
  }
  const [a, b] = await Promise.all([startNode(), startNode()]);

  const turns = await Promise.all([a, b, a, b].map((node) => node.start("fixer")));
  for (const turn of turns) expect(await b.settled(turn)).toMatchObject({ outcome: "completed" });
  const { workspace } = await b.session(turns[0]);
  commit(workspace, { "a.txt": "From a\n" });
  expect(await (await b.request("GET", `/v1/sessions/${turns[0].id}/diff`)).text()).toContain("+From a");

  const holding = await a.start("fixer", "Ask", { workspace: folder });
  const approval = await b.approval(holding);
  const waiting = await b.start("fixer", "Go", { workspace: folder });
  await until(async () => expect((await b.session(waiting)).status).toBe("queued"));
  const stalled = Promise.withResolvers<void>();
  server.hooks.intercept = async () => stalled.resolve() ?? true;
  await a.start("fixer");
  await stalled.promise;
  server.hooks.intercept = async () => false;
  const cloning = await b.start("fixer");

  a.child.kill("SIGKILL");
  expect(await b.settled(cloning)).toMatchObject({ outcome: "completed" });
  expect((await b.session(waiting)).status).toBe("queued");
  await b.decide(approval, "allow");
  for (const turn of [holding, waiting]) expect(await b.settled(turn)).toMatchObject({ outcome: "completed" });

  tree(config({ retentionDays: 1e-9 }), agents);
  await startNode();
  await until(() => expect(existsSync(workspace)).toBe(false));
  await expect(b.session(turns[0])).rejects.toThrow("404");
});
