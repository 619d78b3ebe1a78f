// `npm run bench -- [route...] [workload...]`. docs/performance.md explains the method.
import { availableParallelism, cpus } from "node:os";
import { chat, DIALECTS } from "./dialects.ts";
import { ROUTES, startFloor, startGateway, startModel } from "./processes.ts";
import { format, HEADING } from "./report.ts";
import { WORKLOADS } from "./workloads.ts";

const filters = process.argv.slice(2);
const names = [...ROUTES, ...Object.keys(WORKLOADS)];
const unknown = filters.find((filter) => !names.includes(filter));
if (unknown) {
  console.error(`"${unknown}" is not a route or a workload. Choose from: ${names.join(", ")}.`);
  process.exit(1);
}

function chosen<Name extends string>(all: readonly Name[]): readonly Name[] {
  const named = all.filter((name) => filters.includes(name));
  return named.length > 0 ? named : all;
}

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform}, Node ${process.version}.`);
console.log(`Three figures are for ${DIALECTS.map(({ name }) => name).join(" / ")}.`);

for (const route of chosen(ROUTES)) {
  await using model = await startModel();
  await using floor = await startFloor(route, model);
  await using gateway = await startGateway(route, model);
  const subjects = [
    { server: floor, dialect: chat, isFloor: true },
    ...DIALECTS.map((dialect) => ({ server: gateway, dialect, isFloor: false })),
  ];
  console.log(`\n### \`${route}\`\n\n${HEADING}`);
  for (const name of chosen(Object.keys(WORKLOADS))) {
    for await (const row of WORKLOADS[name]?.({ route, model, subjects }) ?? []) console.log(format(row));
  }
}
