import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { scratchDir, serveScript } from "../support/command.ts";
import { turns, workspaceWith } from "./client.ts";
import { codex, codexAsOpenAi, codexByHand } from "./codex.ts";

const TOO_LONG = ["resource_exhausted", "Error", { error: 29, title: "Conversation too long", detail: "" }];

/** `finish` stops the gateway, and gives how each request came and how it continued. */
async function setUp(script) {
  const CARETGATE_DATA_DIR = scratchDir();
  const gateway = await serveScript(script, { CARETGATE_DATA_DIR });
  const finish = async () => {
    gateway.child.kill();
    const { stdout, stderr } = await gateway.child;
    using ledger = new DatabaseSync(join(CARETGATE_DATA_DIR, "caretgate.db"), { readOnly: true });
    const requests = ledger.prepare("select way from requests order by at").all();
    const transports = new Set((stdout + stderr).match(/\w+(?= \/v1\/responses)/g));
    return { ways: requests.map(({ way }) => way), transports: [...transports] };
  };
  return { gateway, finish, workspace: workspaceWith({ "a.txt": "heron\n", "b.txt": "egret\n" }) };
}

test("a tool loop over the WebSocket stays live, and the next turn resumes", async () => {
  const { gateway, finish, workspace } = await setUp(async (run) => {
    if (run.resumed) return run.text(`I saw ${run.shown.match(/heron|egret/g)}.`);
    for (const file of ["a.txt", "b.txt"]) {
      run.think("One more.");
      await run.call([codex.read(file)]);
    }
    run.text("Read.");
  });
  const ask = codexAsOpenAi(gateway, workspace);
  expect(await ask("Go")).toBe("Read.");
  expect(await ask(...codex.resume, "What was there?")).toBe("I saw heron,egret.");
  expect(await finish()).toEqual({ ways: ["new", "live", "live", "checkpoint"], transports: ["WS"] });
});

test.for([
  ["WS", (gateway, workspace, more) => codexAsOpenAi(gateway, workspace, more)],
  ["POST", (gateway, workspace, more) => codexByHand(gateway, workspace, "auto", { name: "OpenAI", more })],
])("over %s, Codex compacts in mid-loop on the same run, and goes on from the summary", async ([transport, start]) => {
  const { gateway, finish, workspace } = await setUp(async (run) => {
    if (run.shown.includes("The bird is a wader"))
      return run.text(run.shown.includes("heron") ? "Not compacted." : "Done.");
    run.text("word ".repeat(40_000));
    const [result] = await run.call([codex.read("a.txt")]);
    expect(result.text).toContain("Write a summary");
    run.text("The bird is a wader.");
  });
  const ask = start(gateway, workspace, "model_auto_compact_token_limit = 40000");
  expect(await ask("Go")).toBe("Done.");
  expect(await finish()).toEqual({ ways: ["new", "live", "new"], transports: [transport] });
});

test.for([
  ["before", ""],
  ["after", "Partly"],
])("an overflow %s the first output makes Codex compact on its next turn", async ([, output]) => {
  const { gateway, workspace } = await setUp(async (run) => {
    if (run.shown.includes("The gist")) return run.text("Recovered.");
    if (run.shown.includes("Write a summary")) return run.text("The gist.");
    if (output) await run.text(output);
    run.fail(...TOO_LONG);
  });
  const ask = codexAsOpenAi(gateway, workspace);
  expect((await ask.attempt("Go")).exitCode).toBe(1);
  expect(turns(gateway)).toEqual(["failed"]);
  expect(await ask(...codex.resume, "Again")).toBe("Recovered.");
});

test("a spent quota stops Codex on the WebSocket, with the remedy", async () => {
  const { gateway, workspace } = await setUp(() => {});
  gateway.simulator.accountFault = "usageLimit";
  expect((await codexAsOpenAi(gateway, workspace).attempt("Go")).all).toContain("raise the limit");
  expect(turns(gateway)).toEqual(["failed"]);
});
