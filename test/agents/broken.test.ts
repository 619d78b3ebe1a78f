import { rmSync } from "node:fs";
import { join } from "node:path";
import { queryObjects } from "node:v8";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { FolderReader } from "../../src/agents/definitions/folder-reader.ts";
import { openRegistry } from "../../src/agents/definitions/registry.ts";
import { tree } from "../support/tree.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());

/** An agent with this tool, and a count of the times that its files have been imported. */
function agentWith(source) {
  const onImport = vi.fn();
  vi.stubGlobal("onImport", onImport);
  const root = tree({
    "agents/bot/instructions.md": "Be useful.",
    "agents/bot/agent.ts": "onImport(); export default {};",
    "agents/bot/tools/a.ts": `${source}; export default { description: "A tool.", execute() {} };`,
  });
  const protectedPaths = { secret: [], except: [], readOnly: [] };
  const registry = openRegistry({ dir: join(root, "agents"), protectedPaths });
  return { root, onImport, get: () => registry.get("bot") };
}

const packageFiles = (name) => ({
  [`node_modules/${name}/package.json`]: '{ "type": "module", "exports": { ".": "./main.js", "./part": "./main.js" } }',
  [`node_modules/${name}/main.js`]: "",
});

test.for([
  ["a package is installed", "late", packageFiles("late")],
  ["a scoped package is installed", "@scope/late/part", packageFiles("@scope/late")],
  ["a file outside its folder appears", "../../../lib/late.ts", { "lib/late.ts": "" }],
])("a broken agent is imported once, and again as soon as %s", async ([, specifier, cure]) => {
  const { root, onImport, get } = agentWith(`import "${specifier}"`);
  for (let count = 0; count < 20; count++) await expect(get()).rejects.toThrow("a.ts: could not be loaded");
  expect(onImport).toHaveBeenCalledTimes(1);
  tree(cure, root);
  expect((await get()).tools).toHaveLength(1);
});

test("a cure that no file shows is found by trying again, ever more rarely", async () => {
  const { onImport, get } = agentWith('if (!globalThis.isServiceUp) throw new Error("It is down.")');
  for (let minute = 0; minute < 1000; minute++) {
    await expect(get()).rejects.toThrow("It is down.");
    vi.advanceTimersByTime(60_000);
  }
  expect(onImport.mock.calls.length).toBeLessThan(20);
  vi.stubGlobal("isServiceUp", true);
  vi.advanceTimersByTime(1000 * 60_000);
  const agent = await get();
  vi.advanceTimersByTime(1e10);
  expect(await get()).toBe(agent);
});

test("what was noted of an agent's earlier versions, or of a deleted agent, is freed", async () => {
  const readers = async () => {
    await new Promise(setImmediate);
    return queryObjects(FolderReader, { format: "count" });
  };
  const before = await readers();
  const { root, get } = agentWith("");
  for (let length = 1; length <= 5; length++) {
    tree({ "agents/bot/instructions.md": "x".repeat(length) }, root);
    await get();
  }
  expect(await readers()).toBe(before + 1);
  rmSync(join(root, "agents/bot"), { recursive: true });
  await expect(get()).rejects.toMatchObject({ code: "not_found" });
  expect(await readers()).toBe(before);
});
