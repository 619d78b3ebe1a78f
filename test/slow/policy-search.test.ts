// A hosted agent's searches, through the real SDK and its ripgrep.
import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agentPolicy } from "../../src/policy/index.ts";
import { result } from "../backends/rig.ts";
import { useWorkspaceRig } from "../backends/workspace.ts";
import { rules } from "../policy/judge.ts";
import { tree } from "../support/tree.ts";

const { play } = useWorkspaceRig();
const POLICY = `rules:
  - { tool: grep, action: allow }
  - { tool: read, args: { path: ["**/.env", "**/*.pem", "**/vault"] }, action: deny }`;
const ODD_NAMES = ["a b", "[a]", "{a,b}", "a*", "a?", "a\\b", "!a", "#a", "a\nb", "é日", "a\u00A0", "-a"];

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
  const policy = agentPolicy({
    sources: [await rules(POLICY)],
    protectedPaths: { secret: [], except: [], readOnly: [] },
  });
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
  const calls = searches.map(([args], index) => ["grep", { pattern: `key=|${index}{9}`, ...args }]);
  const verdicts = [];
  for (const [tool, args] of calls)
    verdicts.push(await policy.beforeTool({ tool, args, kind: "builtin" }, { caller: "me", workspace }));
  const { outcomes } = await play({ path: workspace, sandbox: process.env.SB === "1", mcpServers: {} }, calls, () => ({
    ...result(""),
    ...verdicts.shift(),
  }));
  const found = outcomes.map(({ text }) => text.split("\n"));
  expect(found.flat().filter((line) => !line.includes("shown"))).toEqual([]);
  expect(found.map(({ length }) => length)).toEqual(searches.map(([, count]) => count));
});
