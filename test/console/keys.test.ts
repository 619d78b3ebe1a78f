import { expect, test } from "vitest";
import { sessionsClient } from "../support/agents.ts";
import { caretgate } from "../support/command.ts";
import { expectAccessible, openConsole, soon } from "./browser.ts";
import { cellsOf, DAY_MS, record } from "./entries.ts";

const PRICED = "claude-haiku-4-5";

function script(run) {
  run.usage = { input: 100_000, output: 2000 };
  run.text("Hello.");
}

async function statusOf(url, apiKey, model) {
  const body = { model, messages: [{ role: "user", content: "Hi" }] };
  return (await sessionsClient({ url, apiKey }).request("POST", "/v1/chat/completions", body)).status;
}

test("a key is made, held to its limits and removed, and a refusal names its cause", async () => {
  const { page, url, gateway, signIn, button } = await openConsole({ script });
  await signIn("#/keys");
  await page.getByLabel("Name", { exact: true }).fill("note book");
  await button("Make key").click();
  expect(await page.getByRole("alert").innerText()).toContain("letters, digits");

  await page.getByLabel("Name", { exact: true }).fill("Notebook");
  await page.getByLabel("Dollars a day").fill("0");
  await page.getByLabel("Last day").fill("2020-01-01");
  await button("Make key").click();
  const invalid = await page.locator("input:invalid").evaluateAll((inputs) => inputs.map(({ name }) => name));
  expect(invalid).toEqual(["dailyDollars", "lastDay"]);
  await page.getByLabel("Last day").fill("");
  await page.getByLabel("Dollars a day").fill("0.05");
  await page.getByText("Models: any").click();
  for (const name of [PRICED, "sim-plain"]) await page.getByRole("checkbox", { name, exact: true }).check();
  await button("Make key").click();
  const key = await page.locator(".snippet pre").innerText();
  const statuses = [];
  for (const model of ["auto", "sim-plain", PRICED, PRICED]) statuses.push(await statusOf(url, key, model));
  expect(statuses).toEqual([403, 400, 200, 400]);
  await expectAccessible(page);

  await page.reload();
  await soon(() => cellsOf(page, "Named keys")).toEqual([
    ["notebook", `sim-plain, ${PRICED}`, "$0.05 a day", "Never", "$0.11", "$0.11", "Remove"],
  ]);
  expect(await page.content()).not.toContain(key);
  await page.getByLabel("Name", { exact: true }).fill("notebook");
  await button("Make key").click();
  expect(await page.getByRole("alert").innerText()).toContain("already");

  const refused = { key_name: "notebook", way: null, input_tokens: 0, output_tokens: 0, at: Date.now() - 2 * DAY_MS };
  await record(gateway, [
    { ...refused, outcome: "breaker", cost_source: "cursor" },
    { ...refused, outcome: "breaker", way: "new" },
    { ...refused, outcome: "rate_limited", count: 5, at: refused.at - 1 },
  ]);
  await page.getByRole("link", { name: "notebook" }).click();
  await soon(() => page.locator(".why").allInnerTexts()).toEqual([
    expect.stringMatching(/daily budget of the key "notebook" is spent.*caretgate keys update notebook/),
    expect.stringContaining("No price is known for sim-plain"),
    expect.stringContaining("your model list"),
    expect.stringContaining("A budget that has since been reset"),
    expect.stringContaining("A budget that has since been reset"),
    expect.stringMatching(/The gateway refused it.*"notebook".*4 later refusals, of any client and model/),
  ]);

  await page.goBack();
  page.once("dialog", (dialog) => dialog.accept());
  await button("Remove notebook").click();
  await page.getByText("No named keys").waitFor();
  expect(await statusOf(url, key, PRICED)).toBe(401);
});

test("a member keeps their working Cursor key, and gets settings, remedies and keys that are their own", async () => {
  const { page, url, gateway, api, signIn, button } = await openConsole({ script, files: null });
  const add = ["users", "add", "member", "--models", `sim-plain,${PRICED}`, "--daily-dollars", "5"];
  const { stdout: key } = await caretgate(add, gateway.env);
  await api.request("POST", "/console/api/keys", { name: "owners" });
  await signIn("", key);
  await page.getByLabel("Cursor API key").fill(gateway.env.CURSOR_API_KEY);
  await button("Save").click();
  await page.getByText("Saved", { exact: true }).waitFor();

  await page.getByLabel("Cursor API key").fill("mistyped");
  await button("Replace").click();
  expect(await page.getByRole("alert").innerText()).toMatch(/^Cursor refused that key, so nothing was changed/);
  expect(await page.getByText("Saved", { exact: true }).count()).toBe(0);

  // Of the member's two models, only this one can be counted against their budget.
  await page.getByText(`model = "${PRICED}"`).waitFor();
  expect(await statusOf(url, key, PRICED)).toBe(200);
  for (const name of ["Codex", "Claude Code", "opencode", "OpenAI SDKs"]) {
    await page.getByRole("radio", { name }).check();
    const settings = await page.getByRole("region", { name: "Connect a client" }).innerText();
    expect(settings).toContain(PRICED);
    expect(settings).not.toMatch(/\bauto\b|caretgate (launch|key)/);
  }

  const failures = ["unauthenticated", "model_not_found", "unavailable", "timeout", "busy", "internal"];
  await record(
    gateway,
    failures.map((outcome) => ({ owner: "member", outcome })),
  );
  await record(gateway, [{ owner: "member", outcome: "unauthenticated" }]);
  await page.getByText("Key refused").waitFor();
  await page.getByLabel("Cursor API key").fill(gateway.env.CURSOR_API_KEY);
  await button("Replace").click();
  await page.getByText("Not used yet").waitFor();
  expect(await page.getByRole("alert").count()).toBe(0);

  await page.getByRole("link", { name: "Requests" }).click();
  await soon(() => page.locator(".why").count()).toBe(failures.length + 1);
  expect(await page.locator("tbody").innerText()).not.toMatch(/caretgate \w|stallTimeout|maxOpenRuns/);

  const member = sessionsClient({ url, apiKey: key });
  expect(await member.get("/console/api/keys")).toEqual({ keys: [] });
  expect((await member.request("DELETE", "/console/api/keys/owners")).status).toBe(404);
  expect((await member.request("GET", "/console/api/report?scope=everyone")).status).toBe(403);
  expect((await api.get("/console/api/requests/values")).outcome).toEqual([]);
});
