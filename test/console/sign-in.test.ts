import { expect, test } from "vitest";
import { caretgate, printed } from "../support/command.ts";
import { expectAccessible, openConsole, soon } from "./browser.ts";

const storedValues = (page) => page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));

test("a wrong key is refused, and the right one signs in without being kept", async () => {
  const { page, signIn, gateway, button } = await openConsole();
  await signIn("", "wrong");
  expect(await page.getByRole("alert").innerText()).toMatch(/key/);
  await expectAccessible(page);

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

  await page.getByRole("link", { name: "Keys" }).click();
  await page.getByRole("heading", { name: "New key" }).waitFor();
  await Promise.all([page.waitForResponse("**/api/sign-in"), page.goto(link)]);
  await page.getByRole("heading", { name: "New key" }).waitFor();
  await page.reload();
  await page.getByRole("heading", { name: "New key" }).waitFor();

  await button("Sign out").click();
  await page.getByLabel("Gateway key").waitFor();
  await page.goto(link);
  await page.getByRole("alert").waitFor();
  expect(await page.getByLabel("Gateway key").count()).toBe(1);
});

test("a sign-in that has ended says so, a link leads back to the address, and signing out offline is not complete", async () => {
  const { page, url, signIn, api, button } = await openConsole();
  await signIn("#/requests?way=live");
  await page.getByText("No requests match").waitFor();
  const token = await page.evaluate(() => localStorage.getItem("caretgate.token"));
  await api.request("DELETE", "/console/api/sign-in", undefined, { headers: { authorization: `Bearer ${token}` } });
  await soon(() => page.title()).toBe("Sign in · Caretgate");
  await page.getByText("Your sign-in has ended").waitFor();

  const ticket = async () => (await api.post("/console/api/tickets", {})).ticket;
  const tab = await page.context().newPage();
  await tab.goto(`./#ticket=${await ticket()}`);
  await tab.getByText("No requests match").waitFor();
  expect(tab.url()).toBe(`${url}/console/#/requests?way=live`);
  await tab.close();

  await page.goto(`./#/overview?days=7&ticket=${await ticket()}`);
  await page.getByRole("radio", { name: "7 days", checked: true }).waitFor();
  expect(page.url()).toBe(`${url}/console/#/overview?days=7`);

  await page.context().setOffline(true);
  await button("Sign out").click();
  await page.getByText("signed out of this browser only").waitFor();
});
