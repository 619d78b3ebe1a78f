import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { scratchDir, serveScript } from "../support/command.ts";
import { claude } from "./claude.ts";
import { workspaceWith } from "./client.ts";
import { codex } from "./codex.ts";
import { opencode } from "./opencode.ts";

const ROUNDS = Array.from({ length: 20 }, (_, round) => `${round}.txt`);

test.for([
  ["Codex", codex],
  ["Claude Code", claude],
  ["opencode", opencode],
])("%s needs no rebuild for 20 tool rounds and a follow-up", async ([, driver]) => {
  const workspace = workspaceWith(Object.fromEntries(ROUNDS.map((file) => [file, `inside ${file}\n`])));
  const CARETGATE_DATA_DIR = scratchDir();
  const gateway = await serveScript(
    async (run) => {
      if (run.tools.length === 0) return run.text("A title");
      if (run.resumed) return run.text(`I read ${run.shown.match(/inside \d+\.txt/g).length} files.`);
      for (const file of ROUNDS) {
        run.think("One more.");
        run.text(`Reading ${file}.\n`);
        await run.call([driver.read(join(workspace, file))]);
      }
      run.text("All read.");
    },
    { CARETGATE_DATA_DIR },
  );
  const ask = driver(gateway, workspace);
  await ask("Read them all");
  expect(await ask(...driver.resume, "How many?")).toContain("I read 20 files.");

  const ledger = new DatabaseSync(join(CARETGATE_DATA_DIR, "caretgate.db"), { readOnly: true });
  const requests = ledger.prepare("select way, conversation, outcome from requests order by at").all();
  ledger.close();
  const { conversation } = requests.find(({ outcome }) => outcome === "calls");
  const mainLine = requests.filter((request) => request.conversation === conversation).map(({ way }) => way);
  expect(mainLine).toEqual(["new", ...ROUNDS.map(() => "live"), "checkpoint"]);
  expect(requests.filter(({ way }) => way === "rebuilt")).toEqual([]);
});
