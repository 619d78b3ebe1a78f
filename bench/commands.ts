// The commands that clients and shell prompts run all day, against a Node that does nothing.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { median } from "./measure.ts";
import { newHome, type Route, type Server, startGateway } from "./processes.ts";
import type { Row } from "./report.ts";

const BIN = fileURLToPath(new URL("../dist/cli/bin.js", import.meta.url));
const WARM_UPS = 3;
const TURNS = 21;

/** Each with what it must print. */
const COMMANDS = {
  "--version": /^\d+\.\d+/,
  key: /^cg-/,
  "key --client codex --data-dir .caretgate": /^cg-/,
  status: /running in a terminal.*codex/s,
};

/** They run on a data folder as it is in daily use, with settings, a running gateway and a connected client. */
export async function* commands({ route, model }: { route: Route; model: Server }): AsyncIterable<Row> {
  const home = newHome();
  const dataDir = join(home, ".caretgate");
  await using _gateway = await startGateway(route, model, { flags: ["--data-dir", dataDir] });
  writeFileSync(join(dataDir, "config.yaml"), "parkTimeout: 2h\n");

  const time = (args: string[], expected: RegExp): number => {
    const started = performance.now();
    const { stdout } = spawnSync(process.execPath, args, { cwd: home, env: { HOME: home }, encoding: "utf8" });
    assert.match(stdout, expected);
    return performance.now() - started;
  };
  time([BIN, "connect", "codex"], /now uses Caretgate/);
  for (const [command, expected] of Object.entries(COMMANDS)) {
    const [floors, values]: [number[], number[]] = [[], []];
    while (floors.length < WARM_UPS + TURNS) {
      floors.push(time(["-e", "0"], /^$/));
      values.push(time([BIN, ...command.split(" ")], expected));
    }
    const [floor, value] = [median(floors.slice(WARM_UPS)), median(values.slice(WARM_UPS))];
    const cells = [{ floor, value, score: value / floor }];
    yield { work: `\`caretgate ${command}\``, unit: "ms", cells, target: { atMost: 3 } };
  }
}
