// A hosted agent's searches, through the real SDK and its ripgrep.
import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useAgents } from "../support/agents.ts";
import { tree } from "../support/tree.ts";

const { sim, api, agent } = await useAgents();
const POLICY = `rules:
  - { tool: grep, action: allow }
  - { tool: read, args: { path: ["**/.env", "**/*.pem", "**/vault"] }, action: deny }`;
const ODD_NAMES = ["a b", "[a]", "{a,b}", "a*", "a?", "a\\b", "!a", "#a", "a\nb", "é日", "a\u00A0", "-a"];

const agentIn = (workspace, policy) =>
  agent({ "policy.yaml": policy, "agent.ts": `export default ${JSON.stringify({ workspaceDir: workspace })};` });

function setUp() {
  const root = realpathSync(tree({ "app2/.env": "key=hidden", "app2/shown.txt": "key=shown" }));
  tree({ ".env": "key=hidden", "shown.txt": "key=shown" }, join(root, "far"));
  const workspace = tree(
    {
      ...{ ".env": "key=hidden", "sub/deep/.ENV": "key=hidden", "vault/a.txt": "key=hidden" },
      ...{ "shown.txt": "key=shown", "sub/shown.txt": "key=shown", ".env.shown": "key=shown" },
      ...Object.fromEntries(ODD_NAMES.map((name) => [`odd/${name}/${name}.pem`, "key=hidden"])),
      "odd/a b/shown.txt": "key=shown",
    },
    join(root, "app"),
  );
  const latin1 = (name) => Buffer.concat([Buffer.from(`${workspace}/`), Buffer.from(name, "latin1")]);
  mkdirSync(latin1("caf\u00E9"));
  for (const name of ["caf\u00E9/.env", "caf\u00E9.pem"]) writeFileSync(latin1(name), "key=hidden");
  const links = {
    "file.txt": ".env",
    alias: "sub",
    "sub/up": "../vault",
    out: "../far",
    again: "out",
    "odd/on": "../out",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(workspace, name));
  return { root, workspace };
}

test("denied files are left out of a search in every mode, by whatever way it reaches them", async () => {
  const { root, workspace } = setUp();
  const searches = [
    ...["content", "files_with_matches", "count"].map((outputMode) => [{ outputMode }, 5]),
    [{ outputMode: "files_with_matches", pattern: "", glob: "**/*" }, 5],
    [{ glob: "*" }, 5],
    [{ glob: ".env*" }, 1],
    [{ glob: "*.txt" }, 6],
    [{ path: "sub" }, 1],
    [{ path: "alias" }, 1],
    [{ path: "again" }, 1],
    [{ path: join(root, "far") }, 1],
    [{ path: join(root, "app2") }, 1],
    [{ path: root }, 6],
  ];
  const found = [];
  // Each has a pattern of its own, so that none gains from what another left out.
  sim.script = async (run) => {
    for (const [index, [args]] of searches.entries()) {
      found.push((await run.builtin("grep", { pattern: `key=|${index}{9}`, ...args })).text.split("\n"));
    }
  };
  await api.settled(await api.start(agentIn(workspace, POLICY)));
  expect(found.flat().filter((line) => !line.includes("shown"))).toEqual([]);
  expect(found.map(({ length }) => length)).toEqual(searches.map(([, count]) => count));
});

test("a search that waited for an approval leaves out a file that was made meanwhile", async () => {
  const workspace = tree({ "shown.txt": "key=shown" });
  const found = [];
  sim.script = async (run) => {
    found.push((await run.builtin("grep", { pattern: "key=" })).text);
  };
  const turn = await api.start(agentIn(workspace, POLICY.replace("allow", "ask")));
  const approval = await api.approval(turn);
  writeFileSync(join(workspace, ".env"), "key=hidden");
  await api.decide(approval, "allow");
  await api.settled(turn);
  expect(found).toEqual([expect.stringMatching(/^\S*shown.txt:1:key=shown$/)]);
});
