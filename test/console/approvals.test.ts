import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openConsole, soon } from "./browser.ts";

test("a write is counted on every page, shown as a diff, and made once allowed", async () => {
  const { page, api, signIn, button } = await openConsole({
    files: { "files/notes.txt": "one\ntwo\nthree\n" },
    script: (run) => run.builtin("write", { path: "notes.txt", text: "one\n<b>2</b>\nthree\n" }),
  });
  const turn = await api.start("helper");
  await signIn();
  for (const name of ["Requests", "Sessions", "Overview"]) {
    await page.getByRole("link", { name, exact: true }).click();
    await soon(() => page.title()).toBe(`(1) ${name} · Caretgate`);
  }
  await page.getByRole("link", { name: "Approvals, 1 waiting" }).click();
  await soon(() => page.locator(".removed, .added").allTextContents()).toEqual(["-two", "+<b>2</b>"]);

  await button("Allow").click();
  await page.getByText("Nothing is waiting for you").waitFor();
  await api.settled(turn);
  expect(readFileSync(join((await api.session(turn)).workspace, "notes.txt"), "utf8")).toBe("one\n<b>2</b>\nthree\n");
});

test("a command is shown in its session with its unseen characters, and can be denied by keyboard", async () => {
  const { page, startSession, log } = await openConsole({
    async script(run) {
      const { text } = await run.builtin("shellStream", { command: "echo a\u202eb\u200bc\x1b\r\necho d" });
      await run.text(`I was told: ${text}`);
    },
  });
  await startSession("Go");
  expect(await log.locator(".command").textContent()).toBe("echo aU+202EbU+200BcU+001BU+000D↵\necho d");

  await log.getByLabel("Reason", { exact: true }).fill("Not today.");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await log.getByText(/I was told: .*Not today/).waitFor();
  expect(await log.locator(".call .badge").innerText()).toBe("Denied");
});
