import { mkdtempSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { ENTRY, storeSuite } from "./suite.ts";

const newFile = () => join(mkdtempSync(join(homedir(), "store-")), "caretgate.db");
const open = storeSuite(async () => ({ file: newFile() }));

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

function lock(file) {
  const other = new DatabaseSync(file);
  onTestFinished(() => other.close());
  other.exec("begin immediate");
  return () => other.exec("commit");
}

test("while another process has the write lock, opening, pruning and reads go on, and writes wait for it", async () => {
  const file = newFile();
  await (await open({ file })).archive("a").put("r1", undefined, {});
  const unlock = lock(file);
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  const store = await open({ file });
  await store.prune();
  const writes = [store.ledger.record({ ...ENTRY, id: "1", at: 1 }), store.sessions.claimFiring("s", 1)];
  const entries = store.ledger.latest({}, 1);
  expect(await store.archive("a").get("r1")).toEqual({});
  await vi.advanceTimersByTimeAsync(1000);
  expect(await entries).toEqual([]);
  unlock();
  await vi.advanceTimersByTimeAsync(100);
  expect(await Promise.all(writes)).toEqual([undefined, true]);
  expect(await store.ledger.latest({}, 1)).toMatchObject([{ id: "1" }]);
});

test("a write that the lock keeps out for half a minute fails, and names the cause", async () => {
  const file = newFile();
  const { sessions } = await open({ file });
  lock(file);
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  const refused = expect(sessions.claimFiring("s", 1)).rejects.toThrow("another process has it locked");
  await vi.advanceTimersByTimeAsync(31_000);
  await refused;
});
