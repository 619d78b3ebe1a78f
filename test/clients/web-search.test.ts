import { expect, test } from "vitest";
import { serveScript } from "../support/command.ts";
import { PAGES } from "../support/pages.ts";
import { claude } from "./claude.ts";
import { turns, workspaceWith } from "./client.ts";
import { codex } from "./codex.ts";
import { gemini } from "./gemini.ts";

const settings = { permissions: { allow: ["WebSearch"] } };
const DIRECT = { CARETGATE_BACKEND: "direct" };
const search = async (run) => {
  const { text } = await run.search("tides", PAGES, { asLinks: true });
  await run.text(/High water.*/.exec(text)[0]);
};

/** The main model calls the client's search tool and repeats the result. `side` plays the request that this makes. */
function calling(name, side) {
  return async (run) => {
    if (run.tools.length === 0) return side(run);
    const [{ text, isError }] = await run.call([{ name, args: { query: "tide tables" } }]);
    await run.text(`${isError ? "Failed" : "Found"}: ${text}`);
  };
}

test("Claude Code's WebSearch gets the answer from the results, on the SDK", async () => {
  const gateway = await serveScript(calling("WebSearch", search));
  expect(await claude(gateway, workspaceWith({}), { settings })("Go")).toMatch(/^Found:.*High water is at 14:02/s);
  expect(turns(gateway)).toEqual(["finished"]);
});

test("Claude Code's WebSearch gets the links too, on direct", async () => {
  const gateway = await serveScript(calling("WebSearch", search), DIRECT);
  const output = await claude(gateway, workspaceWith({}), { settings })("Go");
  for (const { url } of PAGES) expect(output).toContain(url);
});

test.for([
  ["the model only guesses", {}, "did not search the web", 2],
  ["search is off", { CARETGATE_WEB_SEARCH: "false" }, "webSearch setting", 0],
])("Claude Code's WebSearch shows an error if %s", async ([, env, cause, sideRuns]) => {
  const gateway = await serveScript(
    calling("WebSearch", (run) => run.text("An invented page.")),
    env,
  );
  const output = await claude(gateway, workspaceWith({}), { settings })("Go");
  expect(output).toContain(cause);
  expect(output).not.toContain("invented");
  expect(gateway.simulator.runs).toHaveLength(1 + sideRuns);
});

test("Gemini CLI's search gets the results and their sources", async () => {
  const gateway = await serveScript(calling("google_web_search", search), {
    ...DIRECT,
    CARETGATE_MODELS_FALLBACK: "auto",
  });
  expect(await gemini(gateway, workspaceWith({}))("Go")).toMatch(/High water is at 14:02.*tides\.example/s);
});

test("Gemini CLI's search fails with the remedy if no model serves Google's names", async () => {
  const gateway = await serveScript(calling("google_web_search", search), DIRECT);
  expect(await gemini(gateway, workspaceWith({}))("Go")).toMatch(/^Failed:.*models\.fallback/s);
});

test("Codex shows a search, and resumes after it with no rebuild", async () => {
  const gateway = await serveScript(async (run) => {
    await run.text("Looking.");
    await search(run);
  }, DIRECT);
  const run = codex(gateway, workspaceWith({}));
  expect((await run.attempt("Go")).all).toMatch(/search.*tides.*14:02/is);
  await run(...codex.resume, "Again");
  expect(gateway.simulator.runs.map(({ resumed, prompt }) => resumed && !prompt.text.includes("Looking"))).toEqual([
    false,
    true,
  ]);
});
