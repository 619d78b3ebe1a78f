import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { expectAccessible, openConsole, soon } from "./browser.ts";

const user = (content) => ({ role: "user", content });
const assistant = (content) => ({ role: "assistant", content });

/** One request that is new, one that continues from its checkpoint, one that is rebuilt and one that fails. */
async function makeRequests(api) {
  const ask = (model, ...messages) =>
    api.request("POST", "/v1/chat/completions", { model, messages }).then((r) => r.text());
  await ask("sim-plain", user("Hi"));
  await ask("sim-plain", user("Hi"), assistant("Hello."), user("More"));
  await ask("auto", user("Other"), assistant("Never said."), user("More"));
  await ask("no-such-model", user("Hi"));
}

test("requests appear as they are made, explained, and can be filtered, exported and followed", async () => {
  const { page, api, signIn, button } = await openConsole({ files: null });
  await signIn("#/requests");
  await page.getByText("No requests yet").waitFor();
  await makeRequests(api);

  const ways = () => page.locator("tbody .badge.way").allInnerTexts();
  await soon(ways).toEqual(["Rebuilt", "Checkpoint", "New"]);
  await soon(() => page.locator(".why").allInnerTexts()).toEqual([
    expect.stringMatching(/^model_not_found \S.{10}/),
    expect.stringMatching(/^unknown_history \S.{10}/),
  ]);
  await expectAccessible(page);

  await page.getByRole("combobox", { name: "Way" }).selectOption("Checkpoint");
  await page.reload();
  await soon(ways).toEqual(["Checkpoint"]);
  const [download] = await Promise.all([page.waitForEvent("download"), button("Export CSV").click()]);
  const [, ...rows] = readFileSync(await download.path(), "utf8")
    .trim()
    .split("\n");
  expect(rows).toEqual([expect.stringContaining("checkpoint")]);

  await page.locator("tbody").getByRole("link").click();
  await soon(() => page.locator(".timeline .badge.way").allInnerTexts()).toEqual(["New", "Checkpoint"]);
  await expectAccessible(page);
});

test("the overview charts the ledger, and has settings to copy", async () => {
  const { page, api, signIn, url } = await openConsole({ permissions: ["clipboard-read", "clipboard-write"] });
  await makeRequests(api);
  await signIn();
  await page.getByRole("img", { name: "Live 0%, Checkpoint 25%, New 25%, Rebuilt 25%, Not started 25%" }).waitFor();
  expect(await page.locator(".legend").innerText()).toContain("sim-plain");
  await expectAccessible(page);

  await page.getByRole("radio", { name: "OpenAI SDKs" }).check();
  await page.getByRole("button", { name: "Copy" }).click();
  await soon(() => page.evaluate(() => navigator.clipboard.readText())).toBe(
    `export OPENAI_BASE_URL=${url}/v1\nexport OPENAI_API_KEY=YOUR_GATEWAY_KEY`,
  );
});

test("no page is wider than a phone, and a chosen theme beats the system's", async () => {
  const { page, api, signIn } = await openConsole({ viewport: { width: 360, height: 740 }, colorScheme: "dark" });
  await makeRequests(api);
  const { id } = await api.start("helper", "x".repeat(300));
  await signIn();
  const pages = { "": ".bars", requests: ".why", keys: ".fields", [`sessions/${id}`]: ".said", approvals: ".empty" };
  for (const [path, selector] of Object.entries(pages)) {
    await page.goto(`./#/${path}`);
    await page.locator(selector).first().waitFor();
    const overflow = (panes) => panes.filter((pane) => pane.scrollWidth > pane.clientWidth).length;
    expect(await page.locator("html, main, .detail, .pane").evaluateAll(overflow), path).toBe(0);
  }

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(await background()).toBe("rgb(14, 17, 20)");
  await page.getByRole("radio", { name: "Light" }).check();
  await page.reload();
  await soon(background).toBe("rgb(246, 247, 248)");
});

test("a gateway without agents says how to host them, and one that has stopped says so", async () => {
  const { page, signIn, gateway } = await openConsole({ files: null });
  await signIn("#/sessions");
  await page.getByText("caretgate serve --agents").waitFor();
  gateway.child.kill();
  expect(await page.getByRole("alert").innerText()).toMatch(/cannot be reached.*last updated at \d/);
});
