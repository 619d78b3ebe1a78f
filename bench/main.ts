// Runs the benchmark. docs/performance.md explains the method.
import { existsSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { DIALECTS } from "./dialects.ts";
import { commandIn, ROUTES, startModel } from "./processes.ts";
import { asRatios, format, HEADING } from "./report.ts";
import { floorSide, gatewaySide } from "./subjects.ts";
import { COMPARABLE, WORKLOADS } from "./workloads.ts";

const { against, filters } = readArguments();
const workloads = against ? COMPARABLE : WORKLOADS;
const names = [...ROUTES, ...Object.keys(workloads)];
const unknown = filters.find((filter) => !names.includes(filter));
if (unknown) refuse(`"${unknown}" is not a route or a workload of this run. Choose from: ${names.join(", ")}.`);
if (against && !existsSync(commandIn(against)))
  refuse(`There is no ${commandIn(against)}. Run "npm ci" in that clone.`);

function readArguments(): { against: string | undefined; filters: string[] } {
  try {
    const { values, positionals } = parseArgs({ options: { against: { type: "string" } }, allowPositionals: true });
    return { against: values.against, filters: positionals };
  } catch (caught) {
    refuse(`${(caught as Error).message}\nUsage: npm run bench -- [--against FOLDER] [route...] [workload...]`);
  }
}

function refuse(message: string): never {
  console.error(message);
  process.exit(1);
}

function chosen<Name extends string>(all: readonly Name[]): readonly Name[] {
  const named = all.filter((name) => filters.includes(name));
  return named.length > 0 ? named : all;
}

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform}, Node ${process.version}.`);
console.log(`Three figures are for ${DIALECTS.map(({ name }) => name).join(" / ")}.`);
if (against) console.log(`The floor is the gateway in ${against}.`);

for (const route of chosen(ROUTES)) {
  await using model = await startModel();
  const setting = { route, model, against };
  await using floor = await floorSide(setting);
  await using gateway = await gatewaySide(setting);
  const bench = { ...setting, subjects: [...floor.subjects, ...gateway.subjects] };
  console.log(`\n### \`${route}\`\n\n${HEADING}`);
  for (const name of chosen(Object.keys(workloads))) {
    for await (const row of workloads[name]?.(bench) ?? []) console.log(format(against ? asRatios(row) : row));
  }
}
