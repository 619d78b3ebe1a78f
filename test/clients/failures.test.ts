import { expect, test } from "vitest";
import { serveScript } from "../support/command.ts";
import { claude } from "./claude.ts";
import { turns, workspaceWith } from "./client.ts";
import { codex } from "./codex.ts";
import { gemini } from "./gemini.ts";
import { opencode } from "./opencode.ts";

const DRIVERS = { codex, claude, gemini, opencode };
/** Each is a fault of the account, or what the run fails with, and then the words that the user must see. */
const FAILURES = {
  "a spent quota": ["usageLimit", /raise the limit/],
  "an unpaid invoice": ["unpaidInvoice", /Pay it at/],
  "too many computers": ["tooManyComputers", /Wait a day/],
  "an unsupported region": ["unsupportedRegion", /another model/],
  "a lasting error": [["failed_precondition", "The moon is full"], /moon is full/],
};

test.for(Object.keys(DRIVERS).flatMap((name) => Object.keys(FAILURES).map((failure) => [name, failure])))(
  "%s stops at %s, and says why",
  async ([name, failure]) => {
    const [cause, shown] = FAILURES[failure];
    const gateway = await serveScript((run) => run.fail(...cause));
    if (typeof cause === "string") gateway.simulator.accountFault = cause;
    const { exitCode, all } = await DRIVERS[name](gateway, workspaceWith({})).attempt("Go");
    expect([exitCode, all]).toEqual([1, expect.stringMatching(shown)]);
    expect(turns(gateway)).toEqual(["failed"]);
  },
);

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
