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

test.for([
  ["codex", "a spent quota"],
  ["claude", "a spent quota"],
  ["opencode", "a spent quota"],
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

test.for(Object.keys(DRIVERS))("%s is stopped by the breaker when it loops, and does not retry", async (name) => {
  const workspace = workspaceWith({ "status.txt": "pending\n" });
  const poll = async (run) => {
    while (run.tools.length > 0) await run.call([DRIVERS[name].read(`${workspace}/status.txt`)]);
    run.text("A title");
  };
  const gateway = await serveScript(poll, { CARETGATE_BREAKERS_REPEATED_CALLS: "3" });
  expect((await DRIVERS[name](gateway, workspace).attempt("Go")).all).toContain("Stopped a loop");
  expect(turns(gateway)).toEqual(["cancelled"]);
});
