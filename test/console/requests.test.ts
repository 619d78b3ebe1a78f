import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { expectAccessible, openConsole, soon } from "./browser.ts";
import { record } from "./entries.ts";

test("any request can be found, paged to and read at 1,024 px", async () => {
  const { page, gateway, signIn } = await openConsole({
    files: null,
    viewport: { width: 1024, height: 768 },
    timezoneId: "Asia/Tokyo",
  });
  const recent = Date.now();
  await record(gateway, [
    // In Tokyo, the first is late on 3 March and the second early on the 4th.
    { at: Date.parse("2026-03-03T14:59Z"), client: "rare", outcome: "quota", key_name: "old-key" },
    { at: Date.parse("2026-03-03T15:00Z"), client: "rarer", agent: "old-agent" },
    ...Array.from({ length: 98 }, (_, n) => ({
      at: recent - n,
      client: n ? "usual" : "x".repeat(100),
      conversation: "conversation",
      way: "checkpoint",
      model: "claude-sonnet-4-6",
    })),
  ]);
  await signIn("#/requests");
  const clients = () =>
    page
      .locator("tbody tr:not(.explanation) td:nth-child(2)")
      .evaluateAll((cells) => cells.map((cell) => cell.firstChild.data));
  const link = (name) => page.getByRole("link", { name, exact: true });
  await soon(clients).toHaveLength(50);
  await page.getByText("Times are in Asia/Tokyo").waitFor();

  const table = page.getByRole("region", { name: "Requests, newest first" });
  for (const width of [1280, 768, 1000, 1024]) {
    await page.setViewportSize({ width, height: 768 });
    expect(await table.evaluate((pane) => pane.scrollWidth - pane.clientWidth), `${width} px`).toBe(0);
  }

  await link("Older").click();
  await soon(clients).toContain("rare");
  await page.reload();
  await soon(async () => (await clients()).at(-1)).toBe("rare");
  expect([(await clients()).length, await link("Older").count()]).toEqual([50, 0]);

  for (const [name, label, found] of [
    ["Outcome", "Failed", "rare"],
    ["Outcome", "quota", "rare"],
    ["Client", "rarer", "rarer"],
    ["Key", "old-key", "rare"],
    ["Agent", "old-agent", "rarer"],
  ]) {
    await page.goto("./#/requests");
    await page.reload();
    await page.getByRole("combobox", { name }).selectOption({ label });
    await soon(clients).toEqual([found]);
  }

  await page.goto("./#/requests");
  await page.getByLabel("To", { exact: true }).fill("2026-03-03");
  await soon(clients).toEqual(["rare"]);
  await page.getByLabel("To", { exact: true }).fill("2026-03-04");
  await soon(clients).toEqual(["rarer", "rare"]);
  await expectAccessible(page);
  await page.getByLabel("From", { exact: true }).fill("2026-03-04");
  await soon(clients).toEqual(["rarer"]);

  for (const query of ["before=abc", "from=yesterday", `client=${"x".repeat(300)}`]) {
    await page.goto(`./#/requests?${query}`);
    await page.getByText("This address is not valid").waitFor();
    await link("Show all requests").click();
    await soon(clients).toHaveLength(50);
  }
});

test("an export has every row past 100,000, and old rows are said to be old", async () => {
  const { page, gateway, signIn, button } = await openConsole({ files: null });
  await record(gateway, [{ id: "first" }]);
  using db = new DatabaseSync(join(gateway.env.CARETGATE_DATA_DIR, "caretgate.db"), { timeout: 10_000 });
  const columns = Object.keys(db.prepare("select * from requests").get());
  const copy = columns.map((name) => ({ id: "'copy-' || n", at: "at - n" })[name] ?? name);
  db.exec(`with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 100000)
    insert into requests (${columns}) select ${copy} from numbers, requests where id = 'first'`);

  await signIn("#/requests");
  const [download] = await Promise.all([page.waitForEvent("download"), button("Export CSV").click()]);
  const [, ...rows] = readFileSync(await download.path(), "utf8")
    .trim()
    .split("\n");
  expect([rows.length, rows.at(-1).split(",")[1]]).toEqual([100_001, "copy-100000"]);

  // Only this one query fails, so the shell's own polling says nothing.
  await page.route("**/api/requests?*", (route) => route.abort());
  expect(await page.getByRole("alert").innerText()).toMatch(/out of date: it was last updated at \d/);
  expect(await page.locator("tbody tr").count()).toBe(50);
  await page.unrouteAll();
  await page.getByRole("alert").waitFor({ state: "detached" });
});
