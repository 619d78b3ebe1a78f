import { expect, test } from "vitest";
import { caretgate, printed } from "../support/command.ts";
import { openConsole, soon } from "./browser.ts";

const storedValues = (page) => page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));

test("a wrong key is refused, and the right one signs in without being kept", async () => {
  const { page, signIn, gateway, button } = await openConsole();
  await signIn("", "wrong");
  expect(await page.getByRole("alert").innerText()).toMatch(/key/);

  await signIn();
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  await page.reload();
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  expect(await storedValues(page)).not.toContain(gateway.apiKey);

  await button("Sign out").click();
  await page.getByLabel("Gateway key").waitFor();
  expect(await storedValues(page)).toBe("[{},{}]");
});

test("the link from `caretgate console` signs in once, and leaves the address bar", async () => {
  const { page, url, gateway, button } = await openConsole();
  const command = caretgate(["console", "--print", "--port", new URL(url).port], gateway.env);
  const [link] = /http\S+#ticket=\S+/.exec(await printed(command, /#ticket=\S+\s/));

  await page.goto(link);
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  expect(page.url()).toBe(`${url}/console/#/`);

  await button("Sign out").click();
  await page.getByLabel("Gateway key").waitFor();
  await page.goto(link);
  await page.getByRole("alert").waitFor();
  expect(await page.getByLabel("Gateway key").count()).toBe(1);
});

test("a sign-in that has ended returns to the sign-in page", async () => {
  const { page, signIn, api } = await openConsole();
  await signIn();
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  const token = await page.evaluate(() => localStorage.getItem("caretgate.token"));
  await api.request("DELETE", "/console/api/sign-in", undefined, { headers: { authorization: `Bearer ${token}` } });
  await soon(() => page.title()).toBe("Sign in · Caretgate");
});
