import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { formatDollars } from "../../src/core/price.ts";
import { toolFile } from "../support/agents.ts";
import { configOf } from "../support/checkouts.ts";
import { startGitServer } from "../support/git-server.ts";
import { expectAccessible, isFocused, openConsole, soon } from "./browser.ts";

const messagesOf = async (api, session) =>
  (await api.events(session)).filter(({ type }) => type === "turn.queued").map(({ message }) => message);

test("a message is taken once and whole, on a link that is slow or loses responses", async () => {
  const { page, api, signIn, log, messageBox, button } = await openConsole();
  const loseResponse = (url) => page.route(url, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await signIn("#/sessions");
  await messageBox.fill("Go");
  await loseResponse("**/v1/sessions");
  await button("Start").click();
  await page.getByRole("main").getByText("cannot be reached").waitFor();
  await button("Start").click();
  await log.getByText("Hello.").waitFor();
  expect(await isFocused(messageBox)).toBe(true);
  const { sessions } = await api.get("/v1/sessions");
  expect(sessions).toHaveLength(1);

  await loseResponse("**/messages");
  await page.keyboard.type("Again\n");
  await page.getByRole("main").getByText("cannot be reached").waitFor();
  await page.reload();
  await soon(() => messageBox.inputValue()).toBe("Again");
  await messageBox.press("Enter");
  await page.locator(".outgoing").waitFor({ state: "detached" });

  for (const isLost of [false, true]) {
    const typed = Promise.withResolvers();
    const slowly = async (route) => {
      const [response] = await Promise.all([route.fetch(), typed.promise]);
      await (isLost ? route.abort() : route.fulfill({ response }));
    };
    await page.route("**/messages", slowly, { times: 1 });
    await messageBox.fill("");
    await page.keyboard.type("ok\nlook");
    typed.resolve();
    if (isLost) {
      await page.getByText("Not confirmed").waitFor();
      await expectAccessible(page);
      await button("Send again").click();
    }
    await page.locator(".outgoing").waitFor({ state: "detached" });
    expect(await messageBox.inputValue()).toBe("look");
  }
  expect(await messagesOf(api, sessions[0])).toEqual(["Go", "Again", "ok", "ok"]);
});

test("a long log is read from its end, and what waits in its unread part is still shown and warned of", async () => {
  const queued = Promise.withResolvers();
  const { page, api, signIn, log, button } = await openConsole({
    async script(run) {
      await run.text("The beginning.");
      const asking = run.builtin("shellStream", { command: "echo early" });
      await queued.promise;
      for (let count = 0; count < 300; count++) {
        await run.think("Hmm.");
        await run.text(`Line ${count}.`);
      }
      await asking;
    },
  });
  const session = await api.start("helper");
  await api.approval(session);
  for (const message of ["Second", "Third"]) await api.send(session, message, { ifBusy: "queue" });
  queued.resolve();
  await soon(async () => (await api.events(session)).at(-1).text).toContain("Line 299.");
  const { lastSeq } = await api.session(session);

  const reads = [];
  page.on("request", (request) => request.url().includes("/events") && reads.push(new URL(request.url()).search));
  await signIn(`#/sessions/${session.id}`);
  await log.getByText("echo early").waitFor();
  await soon(() => reads).toEqual(["?tail=true&limit=500", `?after=${lastSeq}`]);
  expect(await log.innerText()).not.toContain("The beginning.");

  const prompts = [];
  page.once("dialog", (dialog) => prompts.push(dialog.message()) && dialog.dismiss());
  await button("Interrupt").click();
  await soon(() => prompts).toEqual(["Interrupt this turn, and cancel 2 queued messages too?"]);
  expect((await api.session(session)).queuedMessages).toBe(2);

  await button("Show earlier messages").scrollIntoViewIfNeeded();
  const line = log.getByText("Line 60.");
  const { y } = await line.boundingBox();
  await button("Show earlier messages").click();
  await log.getByText("The beginning.").waitFor();
  expect(Math.abs((await line.boundingBox()).y - y)).toBeLessThan(2);
  expect(await button("Show earlier messages").count()).toBe(0);
  expect(await log.getByText("echo early").count()).toBe(1);
  expect(await log.locator(".queued").allInnerTexts()).toEqual(["Queued Second", "Queued Third"]);

  page.once("dialog", (dialog) => dialog.accept());
  await button("Interrupt").click();
  await soon(() => log.getByText("Interrupted").count()).toBe(3);
  expect(await log.locator(".call .badge").innerText()).toBe("Not run");
});

test("sessions that begin alike are told apart, found, and named when they are deleted", async () => {
  const { page, api, signIn, button } = await openConsole({
    files: { "tools/noop.ts": toolFile('return "";') },
    viewport: { width: 1024, height: 768 },
  });
  // A call makes a session without a run.
  for (let count = 0; count < 49; count++) await api.post("/v1/agents/helper/tools/noop", {});
  const title = (number) => `Review the pull request and say what is wrong with it: number ${number}`;
  await api.settled(await api.start("helper", title(1)));
  await signIn("#/sessions");
  const list = page.getByRole("navigation", { name: "Your sessions" });
  await soon(() => list.locator("strong").count()).toBe(50);
  expect(await list.getByText("Older").count()).toBe(0);
  expect(new Set(await list.getByRole("link").allInnerTexts()).size).toBe(50);

  const filter = (name) => page.getByRole("combobox", { name });
  await filter("State").selectOption("Waiting");
  await list.getByText("No session matches").waitFor();
  await page.goto("./#/sessions?agent=other&status=idle");
  await page.reload();
  await list.getByText("No session matches").waitFor();
  await filter("Agent").selectOption("helper");
  await soon(() => list.locator("strong").count()).toBe(50);
  expect(await filter("State").inputValue()).toBe("idle");
  await filter("State").selectOption("All");

  const session = await api.start("helper", title(2));
  await list.getByText("Older").click();
  await page.reload();
  await soon(() => list.locator("strong").count()).toBe(1);

  await page.getByRole("searchbox").pressSequentially("NUMBER 2");
  await soon(() => list.locator("strong").allInnerTexts()).toEqual([title(2)]);
  const isWhole = (element) => element.scrollWidth <= element.clientWidth;
  expect(await list.locator("strong").evaluate(isWhole)).toBe(true);
  await expectAccessible(page);
  await list.getByText(title(2)).click();
  await page.reload();
  await page.getByRole("heading", { name: title(2) }).waitFor();
  await soon(() => list.locator("[aria-current] strong").allInnerTexts()).toEqual([title(2)]);
  expect(await page.getByRole("searchbox").inputValue()).toBe("NUMBER 2");

  const prompts = [];
  page.once("dialog", (dialog) => prompts.push(dialog.message()) && dialog.dismiss());
  await button("Delete").click();
  expect(prompts).toEqual([expect.stringContaining(title(2))]);

  await page.route("**/v1/sessions?*", (route) => route.abort());
  await page.getByText("This page may be out of date").waitFor();
  await page.unrouteAll();

  await api.delete(`/v1/sessions/${session.id}`);
  await page.getByText("No such session").waitFor();
  const listed = () => page.waitForResponse("**/v1/sessions?*");
  await listed();
  const asked = [];
  page.on("request", (request) => request.url().includes(session.id) && asked.push(request.url()));
  await listed().then(listed);
  expect(asked).toEqual([]);
});

test("a session shows its channel, its senders, its cost and what has changed in its checkout", async () => {
  const server = await startGitServer();
  onTestFinished(() => server.close());
  const { page, api, signIn, log } = await openConsole({
    files: {
      ...configOf({ checkout: { url: server.repository({ "café.txt": "one\n-- two\n", "old.txt": "same\n" }).url } }),
      "tools/post.ts": toolFile('return (await ctx.send({ channel: "slack", key: "C42" }, "From a thread")).id;'),
    },
  });
  const session = { id: (await api.post("/v1/agents/helper/tools/post", {})).output };
  const sender = { authenticator: "github", id: "octocat", type: "user" };
  await api.settled(await api.send(session, "And this", { sender, ifBusy: "queue", model: "haiku-4.5" }));
  const { workspace, cost } = await api.session(session);
  await signIn(`#/sessions/${session.id}`);
  await log.getByText("octocat (user) via github · not verified").waitFor();
  expect(cost).toBeGreaterThan(0);
  expect(await page.locator(".chat > header").innerText()).toContain(
    `helper · via slack · Cost: ${formatDollars(cost)}`,
  );
  await expectAccessible(page);

  writeFileSync(join(workspace, "café.txt"), "one\n++ <b>2</b>\n");
  writeFileSync(join(workspace, "logo.bin"), Buffer.from([0, 1, 2]));
  renameSync(join(workspace, "old.txt"), join(workspace, "né.txt"));
  await page.getByRole("radio", { name: "Changes" }).click();
  await page.reload();
  await soon(() => page.locator(".removed, .added").allTextContents()).toEqual(["--- two", "+++ <b>2</b>"]);
  expect(await page.locator("figcaption .exact").allInnerTexts()).toEqual(["café.txt", "logo.bin", "old.txt → né.txt"]);
  await page.getByText("A binary file").waitFor();
  await expectAccessible(page);
});
