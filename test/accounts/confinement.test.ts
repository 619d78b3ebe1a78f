import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { staysWithin } from "../../src/agents/execution/gate.ts";
import { tree } from "../support/tree.ts";

test("in a sandboxed agent, only the shell and file tools inside the workspace are a member's to approve", () => {
  const root = tree({ "workspace/a.txt": "", "outside/b.txt": "" });
  const workspace = join(root, "workspace");
  symlinkSync(join(root, "outside"), join(workspace, "link"));
  const calls = [
    ["shell", { command: "make" }, true],
    ["write", { path: "new.txt" }, true],
    ["write", { path: "../outside/b.txt" }, false],
    ["read", { path: "link/b.txt" }, false],
    ["mcp:search", { path: "a.txt" }, false],
  ];
  expect(calls.map(([tool, args]) => [tool, args, staysWithin({ tool, args }, workspace)])).toEqual(calls);
});
