import { expect, test } from "vitest";
import { serveScript } from "../support/command.ts";
import { claude } from "./claude.ts";
import { turns, workspaceWith } from "./client.ts";
import { codex } from "./codex.ts";
import { opencode } from "./opencode.ts";

const DRIVERS = { codex, claude, opencode };
const FAILURES = {
  "a spent quota": ["resource_exhausted", "You have hit your usage limit", /quota|usage limit/i],
  "a lasting error": ["failed_precondition", "This model is not available in your region", /your region/],
};

// opencode retries every 429, whatever its headers and code say.
test.for([
  ["codex", "a spent quota"],
  ["claude", "a spent quota"],
  ["codex", "a lasting error"],
  ["claude", "a lasting error"],
  ["opencode", "a lasting error"],
])("%s stops at %s, and says why", async ([name, failure]) => {
  const [code, message, shown] = FAILURES[failure];
  const gateway = await serveScript((run) => run.fail(code, message));
  const { exitCode, all } = await DRIVERS[name](gateway, workspaceWith({})).attempt("Go");
  expect([exitCode, all]).toEqual([1, expect.stringMatching(shown)]);
  expect(turns(gateway)).toEqual(["failed"]);
});
