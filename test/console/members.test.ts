import { expect, test } from "vitest";
import { caretgate } from "../support/command.ts";
import { openConsole, soon } from "./browser.ts";

test("a member enters their own Cursor key, and their command waits for an admin", async () => {
  const { page, gateway, signIn, button, messageBox, log } = await openConsole({
    script: (run) => run.builtin("shellStream", { command: "echo hi" }),
  });
  const { stdout: key } = await caretgate(["users", "add", "member", "--agents", "helper"], gateway.env);
  await signIn("", key);
  await page.getByText("Needed").waitFor();
  await page.getByLabel("Cursor API key").fill(gateway.env.CURSOR_API_KEY);
  await button("Save").click();
  await page.getByText(/It lists \d+ models/).waitFor();
  expect(await page.getByLabel("Cursor API key").inputValue()).toBe("");

  await page.getByRole("link", { name: "Sessions" }).click();
  await messageBox.fill("Go");
  await button("Start").click();
  await log.getByText("Only an admin can allow this call").waitFor();
  expect(await button("Allow").isDisabled()).toBe(true);

  await button("Sign out").click();
  await page.getByLabel("Gateway key").waitFor();
  await signIn("#/approvals");
  await soon(() => page.getByRole("article", { name: "Approval" }).innerText()).toContain("member's helper asked");
  await button("Allow").click();
  await page.getByText("Nothing is waiting for you").waitFor();

  await caretgate(["users", "update", "member", "--daily-tokens", "1"], gateway.env);
  await button("Sign out").click();
  await page.getByLabel("Gateway key").waitFor();
  await signIn("#/sessions", key);
  await messageBox.fill("Again");
  await button("Start").click();
  expect(await log.getByRole("alert").locator("code").innerText()).toContain("caretgate users update member");
});
