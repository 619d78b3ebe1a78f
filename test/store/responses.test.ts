import { mkdtempSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Store } from "../../src/store/store.ts";

const DAY = 86_400_000;
const newFile = () => join(mkdtempSync(join(homedir(), "store-")), "caretgate.db");

async function open(options = {}) {
  const store = await Store.open({ file: newFile(), keepContent: true, retentionMs: DAY, maxBytes: 1e6, ...options });
  onTestFinished(() => store.close());
  return store;
}

afterEach(() => vi.useRealTimers());

test("a chain comes back oldest first, without its other branches, after reopening", async () => {
  const file = newFile();
  const archive = (await open({ file })).archive("a");
  await archive.put("r1", undefined, { text: "one\0" });
  await archive.put("r2", "r1", { text: "two" });
  await archive.put("r3", "r1", { text: "three" });
  expect(await (await open({ file })).archive("a").chain("r3")).toEqual([{ text: "one\0" }, { text: "three" }]);
});

test("another owner can neither read nor delete a response", async () => {
  const store = await open();
  await store.archive("a").put("r1", undefined, {});
  const other = store.archive("b");
  expect([await other.get("r1"), await other.chain("r1"), await other.delete("r1")]).toEqual([
    undefined,
    undefined,
    false,
  ]);
  expect(await store.archive("a").get("r1")).toEqual({});
});

test("a chain with a deleted link is not offered in part", async () => {
  const archive = (await open()).archive("a");
  await archive.put("r1", undefined, {});
  await archive.put("r2", "r1", {});
  expect(await archive.delete("r1")).toBe(true);
  expect([await archive.chain("r2"), await archive.get("r2")]).toEqual([undefined, {}]);
});

test("a chain is kept for the retention period after its last use", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const archive = (await open()).archive("a");
  await archive.put("r1", undefined, {});
  vi.advanceTimersByTime(0.9 * DAY);
  await archive.put("r2", "r1", {});
  vi.advanceTimersByTime(0.9 * DAY);
  expect(await archive.get("r1")).toEqual({});
  vi.advanceTimersByTime(0.2 * DAY);
  expect(await archive.get("r1")).toBeUndefined();
});

test("past the size cap, the least recently used go first", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const archive = (await open({ maxBytes: 10_000 })).archive("a");
  for (let i = 0; i < 30; i++) {
    await archive.put(`r${i}`, undefined, { text: "x".repeat(1000) });
    await archive.chain("r0");
    vi.advanceTimersByTime(1);
  }
  const kept = await Promise.all(["r0", "r1", "r20", "r29"].map(async (id) => (await archive.get(id)) !== undefined));
  expect(kept).toEqual([true, false, false, true]);
});

test("every file of the database is owner-only", async () => {
  const file = newFile();
  await (await open({ file })).archive("a").put("r1", undefined, {});
  const modes = readdirSync(dirname(file)).map((name) => statSync(join(dirname(file), name)).mode & 0o777);
  expect(modes).toEqual([0o600, 0o600, 0o600]);
});

test("a database from a newer version is refused, and says so", async () => {
  const file = newFile();
  await open({ file });
  const raw = new DatabaseSync(file);
  raw.exec("insert into kysely_migration values ('999-future', '2100-01-01')");
  raw.close();
  await expect(open({ file })).rejects.toThrow("newer version of Caretgate");
});
