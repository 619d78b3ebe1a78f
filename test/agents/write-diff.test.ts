import { realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { diffOfWrite } from "../../src/agents/execution/write-diff.ts";
import { tree } from "../support/tree.ts";

test("a write's diff leaves out what the file keeps, and there is none for a new, outside or huge one", async () => {
  const root = realpathSync(tree({ "work/notes.txt": "\ufeffone\r\ntwo\r\n", "secret.txt": "secret\n" }));
  const diffOf = (path, content) =>
    diffOfWrite({ kind: "builtin", tool: "write", args: { path: join(root, path), content } }, join(root, "work"));
  expect(await diffOf("work/notes.txt", "one\n2\n")).toBe("@@ -1,2 +1,2 @@\n one\n-two\n+2");
  expect(await diffOf("work/notes.txt", "one\ntwo\n")).toBe("");
  expect(await diffOf("work/notes.txt", "x".repeat(100_001))).toBeUndefined();
  expect(await diffOf("work/new.txt", "one\n")).toBeUndefined();
  expect(await diffOf("secret.txt", "one\n")).toBeUndefined();
});
