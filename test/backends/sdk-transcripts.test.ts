import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createSdkBackend } from "../../src/backends/sdk/index.ts";
import { until } from "../support/gateway.ts";
import { nextCalls, result, tool, useRig } from "./rig.ts";

const rig = useRig(({ apiKey, dataDir }) => createSdkBackend({ apiKey, dataDir, http1: false }));
const onDisk = () => readdirSync(join(rig.dataDir, "sdk"), { recursive: true, encoding: "utf8" }).sort();
const transcripts = () => onDisk().filter((path) => path.endsWith(".jsonl"));

test("two people who run at once leave nothing behind, and nothing in each other's folder", async () => {
  rig.simulator.script = async (run) => {
    await run.checkpoint();
    await run.call([{ name: "a" }]);
  };
  const before = onDisk();
  const people = [await rig.create(), await rig.create()];
  const runs = [...people, ...people].map((backend) => rig.start({ backend, tools: [tool("a")] }));
  const calls = await Promise.all(runs.map((run) => nextCalls(run)));
  await until(() => expect(transcripts()).toHaveLength(4));
  const whileRunning = transcripts();

  // One leaves while the other is still running.
  await people[0].close();
  await until(() => expect(transcripts()).toHaveLength(2));
  for (const index of [1, 3]) runs[index].answer(calls[index][0].id, result("Done."));
  await Promise.all(runs.map((run) => run.released));
  expect(transcripts()).toEqual([]);
  for (const path of whileRunning) expect(path).toMatch(/^[^/]+-shared-\d+\//);
  await people[1].close();
  expect(onDisk().filter((path) => !before.includes(path) && !path.endsWith("projects"))).toEqual([]);
});

test("the last backend to close removes the shared folder, and the next makes another", async () => {
  await rig.backend.close();
  expect(onDisk()).toEqual([]);
  rig.backend = await rig.create();
  const run = rig.start({ tools: [tool("a")] });
  rig.simulator.script = async (run) => {
    await run.checkpoint();
    await run.call([{ name: "a" }]);
  };
  await nextCalls(run);
  await until(() => expect(transcripts()).toHaveLength(1));
  await rig.backend.close();
  expect(onDisk()).toEqual([]);
});
