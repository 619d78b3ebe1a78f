// A gateway that has just started and has nothing to do, against a process that only loads Cursor's SDK.
import { setTimeout as sleep } from "node:timers/promises";
import { alternate } from "./measure.ts";
import { newHome, type Server, startBare, startGateway } from "./processes.ts";
import type { Row } from "./report.ts";
import type { Bench } from "./subjects.ts";

const TURNS = 7;
/** Long enough for the work that follows a start, such as fetching the models. */
const SETTLE_MS = 1500;

interface Sample {
  readonly ms: number;
  readonly mb: number;
}

export async function* idle({ route, model, against }: Bench): AsyncIterable<Row> {
  /** It has run on its data folder before, as it has on any day but the first. */
  const used = async (build?: string): Promise<() => Promise<Server>> => {
    const flags = ["--data-dir", newHome()];
    const start = (): Promise<Server> => startGateway(route, model, { build, flags });
    await sample(start);
    return start;
  };
  const floor = against ? await used(against) : startBare;
  const gateway = await used();
  const cell = await alternate(
    TURNS,
    () => sample(floor),
    () => sample(gateway),
  );
  const target = { atMost: 1.5 };
  yield { work: "From start to ready", unit: "ms", cells: [cell("ms")], target };
  yield { work: "Memory when idle", unit: "MB", cells: [cell("mb")], target };
}

async function sample(start: () => Promise<Server>): Promise<Sample> {
  const started = performance.now();
  await using server = await start();
  const ms = performance.now() - started;
  await sleep(SETTLE_MS);
  return { ms, mb: (await server.ask("memory")) / 1_000_000 };
}
