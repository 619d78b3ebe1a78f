import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { caretgate } from "../support/command.ts";
import { expectAccessible, openConsole, soon } from "./browser.ts";
import { cellsOf, DAY_MS, record } from "./entries.ts";

const ask = (api, model) =>
  api.request("POST", "/v1/chat/completions", { model, messages: [{ role: "user", content: "Hi" }] });
const statOf = (page, label) =>
  page
    .locator(".stats > div")
    .filter({ has: page.getByText(label, { exact: true }) })
    .innerText();

test("costs are those of `caretgate usage`, with whose they are, budgets and rebuilds", async () => {
  const { page, gateway, signIn } = await openConsole({
    files: { "agent.ts": "export default { limits: { dailyDollars: 2 } };" },
    env: { TZ: "Asia/Tokyo", CARETGATE_BREAKERS_MONTHLY_DOLLARS: "1000" },
    timezoneId: "America/Lima",
  });
  const priced = (cost, more) => ({ cost, cost_source: "cursor", ...more });
  const ago = (days) => Date.now() - days * DAY_MS;
  await record(gateway, [
    priced(1.25, { key_name: "notebook", charged: 0.5 }),
    priced(2.5, { agent: "helper", model: "sim-thinker" }),
    priced(4, { way: "rebuilt", reason: "tools_changed", at: ago(10) }),
    priced(8, { owner: "member", at: ago(29.9) }),
    priced(16, { at: ago(30.1) }),
    { model: "default" },
    { way: null, outcome: "rate_limited", input_tokens: 0, output_tokens: 0, count: 3 },
  ]);
  await signIn();
  const sums = async (by) => (await cellsOf(page, `Sums by ${by}`)).map((cells) => [cells[0], cells[4]]);
  await soon(() => sums("model")).toEqual([
    ["sim-plain", "$13.25"],
    ["sim-thinker", "$2.50"],
    ["default", "Unknown"],
  ]);
  expect(await page.locator(".scope").innerText()).toMatch(/^Everyone's requests since .*Asia\/Tokyo/);
  expect(await statOf(page, "Cost at list price")).toMatch(/\$15\.75\s+Leaves out 1,001 tokens/);
  expect((await caretgate(["usage"], gateway.env)).stdout).toMatch(/^total +8 .*\$15\.75 +1,001 +\$0\.50$/m);
  expect(await statOf(page, "Charged by Cursor")).toContain("$0.50");
  expect(await page.locator(".legend").innerText()).toMatch(/sim-plain\s+\$13\.25/);

  await page.getByText("8 requests", { exact: true }).waitFor();
  expect(await page.locator(".ways .number p").allInnerTexts()).toEqual(["4", "0", "0", "1", "3"]);
  expect(await cellsOf(page, "Rebuilds by reason")).toEqual([["tools_changed", "1", "1,000", "$4.00"]]);
  await soon(() => page.locator(".budgets li").allInnerTexts()).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/monthly budget of the gateway\s+\$\S+ of \$1,000\.00/),
      expect.stringMatching(/agent "helper"\s+Spent\s+\$2\.50 of \$2\.00.*limits\.dailyDollars/s),
    ]),
  );
  await expectAccessible(page);

  const choose = (name) => page.getByRole("radio", { name, exact: true }).check();
  await choose("Agent");
  await soon(() => sums("agent")).toEqual([
    ["No hosted agent", "$13.25 + unknown"],
    ["helper", "$2.50"],
  ]);
  await choose("Day");
  await soon(async () => (await sums("day")).map(([, cost]) => cost)).toEqual(["$3.75 + unknown", "$4.00", "$8.00"]);

  for (const name of ["Key", "opencode", "Mine", "90 days"]) await choose(name);
  await page.reload();
  await soon(() => sums("key")).toEqual([
    ["No named key", "$22.50 + unknown"],
    ["notebook", "$1.25"],
  ]);
  await page.getByText("opencode.json").waitFor();
  const [, ...args] = (await page.locator(".scope code").innerText()).split(" ");
  expect((await caretgate(args, gateway.env)).stdout).toMatch(/^total .*\$23\.75/m);
  expect(await statOf(page, "Cost at list price")).toContain("$23.75");
});

test("the state of Cursor is how the last request to it went", async () => {
  const { page, gateway, api, signIn } = await openConsole({ files: null });
  const cursor = () => statOf(page, "Cursor");
  await signIn();
  await soon(cursor).toContain("Not used yet");
  await ask(api, "auto");
  await soon(cursor).toMatch(/Answered\s+Your last request to it, (just now|1 minute ago)/);

  gateway.simulator.accountFault = "usageLimit";
  await ask(api, "auto");
  // The gateway refuses this one itself, so it says nothing about Cursor.
  await ask(api, "no-such-model");
  await soon(cursor).toContain("Allowance spent");

  gateway.simulator.refuseNext({ status: 401, times: 20 });
  await ask(api, "auto");
  await soon(cursor).toContain("Key refused");

  await gateway.simulator.close();
  await ask(api, "auto");
  await soon(cursor).toContain("Unreachable");
  expect(await page.getByRole("alert").innerText()).toContain("caretgate doctor");
});

test("local data is shown while Cursor accepts connections and never answers", async () => {
  const sockets = [];
  const silent = createServer((socket) => sockets.push(socket.on("error", () => {}))).listen(0, "127.0.0.1");
  await once(silent, "listening");
  const env = { CURSOR_BACKEND_URL: `http://127.1:${silent.address().port}` };
  const { page, gateway, signIn } = await openConsole({ files: null, env });
  onTestFinished(() => {
    silent.close();
    for (const socket of sockets) socket.destroy();
  });
  await record(gateway, [
    { cost: 1.5, cost_source: "cursor" },
    { way: null, outcome: "forbidden", model: "refused", count: 300 },
  ]);
  await signIn();
  await page.getByText("Cursor has not yet sent its list of models").waitFor();
  expect(await statOf(page, "Cost at list price")).toContain("$1.50");
  expect(await page.locator(".ways .number strong").allInnerTexts()).toEqual(["<1%", "0%", "0%", "0%", ">99%"]);
  await page.getByRole("link", { name: "Requests" }).click();
  await page.getByRole("cell", { name: "sim-plain" }).waitFor();
});
