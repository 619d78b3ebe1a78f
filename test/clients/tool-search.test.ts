// A tool search that adds tools ends the run, so `launch` has the clients declare all their tools at the start.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, serveScript } from "../support/command.ts";
import { claude } from "./claude.ts";
import { turns, workspaceWith } from "./client.ts";
import { codex } from "./codex.ts";

/** Calls the tool whose name ends so, after a search for it if it has not been declared. */
function scriptFor(ending, args, search) {
  return async (run) => {
    const tool = run.tools.find(({ name }) => name.endsWith(ending));
    await run.call([tool ? { name: tool.name, args } : search]);
    await run.text("Done.");
  };
}

test.for([
  ["stays on one run", {}, ["finished"]],
  ["searches if the user's variable says so", { env: { ENABLE_TOOL_SEARCH: "true" } }, ["cancelled", "finished"]],
  ["searches if their settings do", { settings: { env: { ENABLE_TOOL_SEARCH: "true" } } }, ["cancelled", "finished"]],
])("Claude Code, using a tool that it would defer, %s", async ([, own, expected]) => {
  const search = { name: "ToolSearch", args: { query: "select:NotebookEdit" } };
  const gateway = await serveScript(scriptFor("NotebookEdit", {}, search));
  expect(await claude(gateway, workspaceWith({}), own)("Go")).toBe("Done.");
  expect(turns(gateway)).toEqual(expected);
});

test("Codex calls an MCP server's tool on one run, and offers no search", async () => {
  const path = join(workspaceWith({}), "touched");
  const gateway = await serveScript(scriptFor("touch", { path }, { name: "tool_search", args: { query: "touch" } }));
  const config = `[mcp_servers.files]
    command = "${process.execPath}"
    args = ["${join(ROOT, "test/support/mcp-server.js")}"]
    required = true
    default_tools_approval_mode = "approve"`;
  expect(await codex(gateway, workspaceWith({}), { config })("Go")).toBe("Done.");
  expect(turns(gateway)).toEqual(["finished"]);
  expect(gateway.simulator.runs[0].tools.map(({ name }) => name)).not.toContain("tool_search");
  expect(readFileSync(path, "utf8")).toBe("");
});
