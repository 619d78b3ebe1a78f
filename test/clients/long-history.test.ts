import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { caretgate, listening, scratchDir, serveScript } from "../support/command.ts";
import { document, isLoading, joined } from "../support/long-history.ts";
import { claude } from "./claude.ts";
import { workspaceWith } from "./client.ts";
import { codex } from "./codex.ts";

/** Both clients cut a result that is much longer than these. */
const FILES = Object.fromEntries(Array.from({ length: 60 }, (_, n) => [`${n}.txt`, document(`file-${n}`, 28_000)]));
const RESTART_AT = "57.txt";

test.for([
  ["Codex", codex],
  ["Claude Code", claude],
])("%s finishes a task of over 1.5 MB, across a restart of the gateway in mid-loop", async ([, driver]) => {
  const workspace = workspaceWith({ ...FILES, "config.yaml": "models: { contextWindows: { auto: 1000000 } }" });
  const env = { CARETGATE_DATA_DIR: scratchDir(), CARETGATE_CONFIG: join(workspace, "config.yaml") };
  let restarted = null;
  const gateway = await serveScript(async (run) => {
    if (run.tools.length === 0) return run.text("A title");
    if (isLoading(run)) return run.text("OK");
    const isRead = (shown, text) => text.split("\n").every((line) => shown.has(line));
    const lines = () => new Set(joined(run).match(/file-\d+ line \d+ -+/g));
    const before = lines();
    for (const [name, text] of Object.entries(FILES)) {
      if (isRead(before, text)) continue;
      if (name === RESTART_AT && !restarted) {
        restarted = restart();
        await run.stall();
      }
      await run.call([driver.read(join(workspace, name))]);
    }
    const shown = lines();
    run.text(`I have ${Object.values(FILES).filter((text) => isRead(shown, text)).length} whole files.`);
  }, env);
  async function restart() {
    gateway.child.kill("SIGKILL");
    await gateway.child;
    await listening(caretgate(["serve", "--port", new URL(gateway.baseUrl).port], gateway.env));
  }

  const ask = driver(gateway, workspace);
  expect(await ask("Read them all")).toContain("I have 60 whole files.");
  await restarted;
  expect(await ask(...driver.resume, "How many?")).toContain("I have 60 whole files.");

  const loaded = gateway.simulator.runs.filter(({ prompt }) => prompt.text.includes("of one long message"));
  expect(loaded.reduce((bytes, { prompt }) => bytes + prompt.text.length, 0)).toBeGreaterThan(1_500_000);
  const ledger = new DatabaseSync(join(env.CARETGATE_DATA_DIR, "caretgate.db"), { readOnly: true });
  const ways = ledger.prepare("select way from requests where way != 'live' order by at").all();
  ledger.close();
  expect(ways.map(({ way }) => way)).toEqual(["new", "rebuilt", "checkpoint"]);
});
