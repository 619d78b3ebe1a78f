import { mkdtempSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { storeSuite } from "./suite.ts";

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
