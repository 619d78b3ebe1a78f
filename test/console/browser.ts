// Drives the built console in the system's Chromium, against `caretgate serve` and the simulator.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { sessionsClient } from "../support/agents.ts";
import { scratchDir, serveScript } from "../support/command.ts";
import { tree } from "../support/tree.ts";

const TIMEOUT_MS = 45_000;
const NAMES = ["chromium", "chromium-browser", "google-chrome"];

function findChromium() {
  const paths = process.env.PATH.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const found = paths.find(existsSync);
  if (!found) throw new Error(`The console's tests need one of these on PATH: ${NAMES.join(", ")}.`);
  return found;
}

const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
afterAll(() => browser.close());

export const soon = (read) => expect.poll(read, { timeout: TIMEOUT_MS });

export const isFocused = (locator) => locator.evaluate((element) => element === element.ownerDocument.activeElement);

/** Fails with each rule of axe that the page now breaks, in the light theme or the dark, and where. */
export async function expectAccessible(page) {
  // Evaluated, since the content security policy refuses a script tag.
  await page.evaluate(axe.source);
  const found = [];
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const { violations } = await page.evaluate(`axe.run({ rules: { "target-size": { enabled: true } } })`);
    for (const { id, nodes } of violations)
      found.push(...nodes.map(({ html, failureSummary }) => `${id} (${colorScheme}): ${html}\n${failureSummary}`));
  }
  expect(found).toEqual([]);
}

/**
 * Starts a gateway and a browser tab for one test. `files` are those of its agent, `helper`; with `null` it hosts none.
 * The test fails if the page throws, breaks its content security policy or asks anything of another origin.
 */
export async function openConsole({
  script = (run) => run.text("Hello."),
  files = {},
  env = {},
  ...contextOptions
} = {}) {
  const agents = files && tree({ "instructions.md": "Be brief.", ...files }, join(scratchDir(), "helper"));
  const gateway = await serveScript(script, {
    CARETGATE_SECRET: "a secret that is long enough to be accepted",
    CARETGATE_DATA_DIR: scratchDir(),
    CARETGATE_AGENTS: agents ? join(agents, "..") : undefined,
    ...env,
  });
  const url = new URL(gateway.baseUrl).origin;
  const context = await browser.newContext({ baseURL: `${url}/console/`, ...contextOptions });
  context.setDefaultTimeout(TIMEOUT_MS);
  const page = await context.newPage();

  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin !== url && faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });

  const button = (name) => page.getByRole("button", { name, exact: true });
  async function signIn(hash = "", key = gateway.apiKey) {
    await page.goto(`./${hash}`);
    await page.getByLabel("Gateway key").fill(key);
    await button("Sign in").click();
  }
  return {
    gateway,
    url,
    page,
    button,
    signIn,
    api: sessionsClient({ url, apiKey: gateway.apiKey }),
    messageBox: page.getByRole("textbox", { name: "Message" }),
    log: page.getByRole("log"),
    async startSession(message) {
      await signIn("#/sessions");
      await page.getByRole("textbox", { name: "Message" }).fill(message);
      await button("Start").click();
      await page.getByRole("log").waitFor();
      return { id: page.url().split("/").at(-1) };
    },
  };
}
