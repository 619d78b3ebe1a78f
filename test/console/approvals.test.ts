import { cpSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { configOf } from "../support/checkouts.ts";
import { scratchDir, serve } from "../support/command.ts";
import { expectAccessible, isFocused, openConsole, soon } from "./browser.ts";

test("a write is counted on every page, shown as a diff, made once allowed, and kept as a diff", async () => {
  const { page, api, signIn, button, log } = await openConsole({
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

  await page.getByRole("link", { name: "Go", exact: true }).click();
  await log.locator("summary", { hasText: "notes.txt" }).click();
  expect(await log.locator(".removed, .added").allTextContents()).toEqual(["-two", "+<b>2</b>"]);
  expect(await log.locator(".call").innerText()).toContain("Allowed by owner");
  expect(await log.locator("dt").allInnerTexts()).not.toContain("content");
  await expectAccessible(page);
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
  await page.keyboard.press("Enter");
  await log.getByText(/I was told: .*Not today/).waitFor();
  expect(await log.locator(".call .badge").innerText()).toBe("Denied");
});

const twoCommands = (run) =>
  run.shown.includes("echo")
    ? run.text("Finished.")
    : Promise.all(["echo first", "echo second"].map((command) => run.builtin("shellStream", { command })));

async function bothApprovals(api) {
  await soon(async () => (await api.get("/v1/approvals")).approvals.length).toBe(2);
  return (await api.get("/v1/approvals")).approvals;
}

test("a card that is answered elsewhere keeps its place under the pointer, on the page and in a chat", async () => {
  const { page, api, signIn, button, log } = await openConsole({
    script: twoCommands,
    viewport: { width: 1024, height: 900 },
  });
  await signIn();
  await page.getByRole("link", { name: "Approvals" }).waitFor();
  for (const place of ["sessions", "approvals"]) {
    const session = await api.start("helper", `Try the ${place}`);
    const approvals = await bothApprovals(api);
    await page.goto(place === "sessions" ? `./#/sessions/${session.id}` : "./#/approvals");
    const cards = page.getByRole("article", { name: "Approval" });
    await soon(() => cards.count()).toBe(2);
    const command = await cards.first().locator(".command").innerText();
    const [upper, lower] = approvals[0].args.command === command ? approvals : approvals.toReversed();
    await button("Allow").first().hover();
    const before = await cards.last().boundingBox();

    await api.post(`/v1/approvals/${upper.id}`, { decision: "allow", scope: "session" });
    await cards.first().getByText("Allowed for the session by owner").waitFor();
    expect(await cards.last().boundingBox()).toEqual(before);
    await page.mouse.down();
    await page.mouse.up();
    await expectAccessible(page);
    expect((await api.get("/v1/approvals")).approvals.map(({ id }) => id)).toEqual([lower.id]);

    if (place === "sessions") {
      await page.mouse.move(0, 0);
      await soon(() => log.locator(".call .badge").allInnerTexts()).toEqual(["Done"]);
      await log.getByText("Waiting for an approval").waitFor();
    } else {
      await cards.last().getByRole("link", { name: "Try the approvals" }).waitFor();
      await button("Clear the closed ones").click();
      await soon(() => cards.count()).toBe(1);
    }
    await button("Allow").click();
    await soon(() => isFocused(place === "sessions" ? page.getByRole("textbox", { name: "Message" }) : cards)).toBe(
      true,
    );
    await api.settled(session);
  }
});

test("each call's state is true after a restart, with its agent there or gone", async () => {
  const { page, gateway, url, api, startSession, log } = await openConsole({ script: twoCommands });
  await startSession("Go");
  const [first, second] = await bothApprovals(api);
  const states = () => log.locator(".call .badge").allInnerTexts();
  async function restart({ child }, meanwhile = () => {}) {
    child.kill("SIGKILL");
    await log.getByText("Reconnecting").waitFor();
    meanwhile();
    const started = await serve(["--port", new URL(url).port], gateway.env);
    await log.getByText("Reconnecting").waitFor({ state: "detached" });
    return started;
  }
  await page.mouse.move(0, 0);

  const restarted = await restart(gateway);
  await api.decide(first, "allow");
  await soon(states).toEqual(["Done"]);

  const [there, away] = [join(gateway.env.CARETGATE_AGENTS, "helper"), join(scratchDir(), "helper")];
  cpSync(there, join(there, "../other"), { recursive: true });
  await restart(restarted, () => renameSync(there, away));
  await api.decide(second, "allow");
  await page.getByText("The agent helper has been removed").waitFor();
  await page.getByRole("navigation", { name: "Your sessions" }).getByText("Stalled").waitFor();
  await soon(async () => (await states()).sort()).toEqual(["Done", "Not running"]);
  expect(await log.locator(".activity").count()).toBe(0);
  await expectAccessible(page);

  renameSync(away, there);
  await soon(states).toEqual(["Done", "Done"]);
});

test("an agent's question is counted, and answered by an option, in words or by a message", async () => {
  const { page, api, signIn, button, log, messageBox } = await openConsole({
    files: configOf({ askUser: true }),
    async script(run) {
      const answers = [];
      for (const question of ["Which colour?", "Which size?", "Which day?"]) {
        const [{ text }] = await run.call([{ name: "ask_user", args: { question, options: ["Red", "Blue"] } }]);
        answers.push(text);
      }
      await run.text(`You said ${answers.join(", ")}.`);
    },
  });
  await api.start("helper", "Order a shirt");
  await signIn("#/approvals");
  await soon(() => page.title()).toBe("(1) Approvals · Caretgate");
  await button("Blue").click();
  await page.getByText("Answered: Blue").waitFor();
  await page.getByText("Which size?").waitFor();
  await expectAccessible(page);

  await page.getByRole("link", { name: "Order a shirt" }).last().click();
  await log.getByLabel("Your answer").fill("Large");
  await page.keyboard.press("Enter");
  await log.getByText("Which day?").waitFor();
  await messageBox.fill("Monday");
  await expectAccessible(page);
  await button("Reply").click();
  await log.getByText("You said Blue, Large, Monday.").waitFor();
  expect(await log.locator(".said").allInnerTexts()).toEqual(["Order a shirt", "Blue", "Large", "Monday"]);
});
