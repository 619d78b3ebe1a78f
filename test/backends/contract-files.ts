import { mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { type Rig, tool, WORDY } from "./rig.ts";

/** Looks the tools up, and gives the file that the model read their listing from. */
export async function savedListing(run) {
  await run.lookup();
  return run.history.flatMap(({ calls }) => calls ?? []).at(-1).args.path;
}

/** What a backend must do if it lets Cursor save files for the model on the gateway. */
export function savedFilesContract(rig: Rig) {
  const tools = [WORDY];

  describe("a file that Cursor saves for the model", () => {
    test("can be searched by its own run, and read by no other", async () => {
      let path = "";
      const first = await rig.play(
        async (run) => {
          path = await savedListing(run);
          run.text((await run.builtin("grep", { path, pattern: '"name": "w.*y"' })).text);
        },
        { tools },
      );
      expect(first.text).toContain(`${basename(path)}:3:    "name": "wordy",`);
      expect([first.all("refusal"), first.seen.steers]).toEqual([[], []]);

      const second = await rig.play(
        async (run) => {
          expect((await run.builtin("read", { path })).refused).toBe(true);
          expect((await run.builtin("grep", { path, pattern: "NEED" })).text).not.toContain("NEEDLE");
        },
        { tools },
      );
      expect(second.all("refusal")).toMatchObject([{ tool: "read" }, { tool: "grep" }]);
    });

    test("opens nothing of the host's, in /tmp or outside it", async () => {
      const dir = await mkdtemp("/tmp/caretgate-test-");
      onTestFinished(() => rm(dir, { recursive: true }));
      const kept = join(dir, "kept.txt");
      await writeFile(kept, "PRIVATE");
      const { all, seen } = await rig.play(
        async (run) => {
          const path = await savedListing(run);
          for (const [kind, args] of [
            ["read", { path: kept }],
            ["read", { path: `${path}/../../../..${kept}` }],
            ["read", { path: `/tmp/..${import.meta.filename}` }],
            ["grep", { path: dir, pattern: "PRIV" }],
            ["shellStream", { command: `cat ${kept}; touch ${dir}/made`, workingDirectory: "/tmp" }],
            ["write", { path: join(dir, "made"), text: "x" }],
          ])
            await run.builtin(kind, args);
        },
        { tools },
      );
      expect(seen.shown).not.toContain("PRIVATE");
      expect(seen.shown).toContain("Use these MCP tools: wordy");
      expect(all("refusal")).toHaveLength(6);
      expect(await readdir(dir)).toEqual(["kept.txt"]);
    });

    test("is the only reason for a run to allow read and grep", async () => {
      const allowed = async (tools) =>
        (await rig.play(() => {}, { tools })).seen.headers["x-cursor-agent-allowed-tools"]
          .split(",")
          .filter((name) => !name.includes("mcp"));
      expect((await allowed(tools)).sort()).toEqual(["grep_tool_call", "read_tool_call"]);
      expect(await allowed([tool("brief")])).toEqual([]);
    });
  });
}
