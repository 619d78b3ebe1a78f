import { expect, test } from "vitest";
import { toolFile } from "../support/agents.ts";
import { serve } from "../support/command.ts";
import { openConsole, soon } from "./browser.ts";

test("a chat shows reasoning, a tool call and Markdown, and takes a follow-up", async () => {
  const { startSession, log, messageBox } = await openConsole({
    files: { "tools/weather.ts": toolFile('return "Sunny in " + input.text;') },
    async script(run) {
      if (run.shown.includes("Thanks")) return run.text("Any time.");
      await run.think("I should look it up.");
      const [{ text }] = await run.call([{ name: "weather", args: { text: "Oslo" } }]);
      await run.text(
        `It is **${text}** &amp; dry.\n\n| Day | High |\n|---|--:|\n| Monday | 21 |\n\n\`\`\`sh\necho hi\n\`\`\``,
      );
    },
  });
  await startSession("Weather?");
  await log.getByRole("cell", { name: "Monday" }).waitFor();
  expect(await log.locator(".markdown strong").innerText()).toBe("Sunny in Oslo");
  expect(await log.innerText()).toContain("It is Sunny in Oslo & dry.");

  await log.getByText("Reasoning").click();
  await log.getByText("I should look it up.").waitFor();
  await log.locator("summary", { hasText: "weather" }).click();
  expect(await log.locator(".call").innerText()).toMatch(/weather.*Done.*text\s+Oslo.*Sunny in Oslo/s);

  await messageBox.fill("Thanks");
  await messageBox.press("Enter");
  await log.getByText("Any time.").waitFor();
  await soon(() => messageBox.inputValue()).toBe("");
});

test("a reload in mid-turn loses nothing, not even a half-typed message", async () => {
  const reloaded = Promise.withResolvers();
  const { page, startSession, log, messageBox, button } = await openConsole({
    async script(run) {
      await run.text("First half,");
      await reloaded.promise;
      await run.text(" second half.");
    },
  });
  await startSession("Go");
  await log.getByText("First half,").waitFor();
  await messageBox.fill("And anoth");

  await page.reload();
  await log.getByText("First half,").waitFor();
  await button("Interrupt").waitFor();
  reloaded.resolve();
  await button("Send").waitFor();
  await soon(() => log.locator("p").allInnerTexts()).toEqual(["Go", "First half, second half."]);
  expect(await messageBox.inputValue()).toBe("And anoth");
});

test("a message that could not be sent stays in its box", async () => {
  const { page, startSession, log, messageBox, button } = await openConsole();
  await startSession("Go");
  await log.getByText("Hello.").waitFor();
  await button("Send").waitFor();
  await page.context().setOffline(true);
  await messageBox.fill("Again");
  await button("Send").click();
  await page.getByRole("region", { name: "Chat" }).getByText("cannot be reached").waitFor();

  await page.context().setOffline(false);
  await button("Send").click();
  await soon(() => log.locator("p").allInnerTexts()).toEqual(["Go", "Hello.", "Again", "Hello."]);
});

test("a chat takes up where it was when the gateway comes back", async () => {
  const { gateway, url, api, startSession, log } = await openConsole();
  const session = await startSession("Go");
  await soon(() => log.locator("p").allInnerTexts()).toEqual(["Go", "Hello."]);
  gateway.child.kill("SIGKILL");
  await log.getByText("Reconnecting").waitFor();

  await serve(["--port", new URL(url).port], gateway.env);
  await api.send(session, "Again");
  await soon(() => log.locator("p").allInnerTexts()).toEqual(["Go", "Hello.", "Again", "Hello."]);
});

test("a turn can be interrupted, and its session deleted", async () => {
  const { page, api, startSession, log, button } = await openConsole({
    script: (run) => run.text("Starting.").then(() => run.stall()),
  });
  const session = await startSession("Go");
  await log.getByText("Starting.").waitFor();
  await button("Interrupt").click();
  await log.getByText("Interrupted").waitFor();
  expect((await api.events(session)).at(-1).outcome).toBe("cancelled");

  page.on("dialog", (dialog) => dialog.accept());
  await button("Delete").click();
  await page.getByRole("heading", { name: "New session" }).waitFor();
  expect((await api.get("/v1/sessions")).sessions).toEqual([]);
});

test("hostile text from a user, a model or a tool is shown as text, and loads nothing", async () => {
  const markup = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>`;
  const { page, startSession, log, url } = await openConsole({
    files: { "tools/echo.ts": toolFile("return input.text;") },
    async script(run) {
      await run.think(markup);
      await run.call([{ name: "echo", args: { text: markup } }]);
      await run.text(
        `${markup}\n\nInline ${markup}\n\n![chart](${url}/leak.png) [click](javascript:alert(1))\n\nThe end.`,
      );
    },
  });
  const asked = [];
  page.on("request", (request) => asked.push(request.url()));
  await startSession(markup);
  await log.getByText("The end.").waitFor();

  // The message, the reasoning, the call's gist, arguments and output, and twice in the reply.
  expect((await log.textContent()).split(markup)).toHaveLength(8);
  expect(await log.locator("img, script").count()).toBe(0);
  expect(await log.getByRole("link").allInnerTexts()).toEqual(["[image: chart]"]);
  expect(asked.join()).not.toContain("leak.png");
  expect(await page.title()).toBe("Sessions · Caretgate");
});

test("Markdown that is nested too deeply to draw leaves the chat working", async () => {
  const { startSession, log, button } = await openConsole({ script: (run) => run.text(`${">".repeat(20_000)} deep`) });
  await startSession("Go");
  await log.getByText("> deep").waitFor();
  await button("Send").waitFor();
  expect(await log.locator("blockquote").count()).toBe(0);
});
