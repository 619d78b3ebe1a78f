// `node bench/profile.ts FILE`: where the main thread's time went in the second half of a CPU profile, once it was warm.
import { readFileSync } from "node:fs";
import type { Profiler } from "node:inspector";

/** A sample belongs to the innermost function on its stack whose file matches one of these. */
const AREAS: Readonly<Record<string, RegExp>> = {
  "The database": /dist\/store\/|kysely/,
  "Protobuf and the backend": /@bufbuild|@connectrpc|dist\/(backends|wire)\//,
  "Node's sockets, HTTP and streams": /^node:(net|_http|internal\/(http2|stream))/,
  "Parsing, checking and encoding": /dist\/(dialects\/|core\/input\/)|\/zod\//,
  "Digests, parking and the turn driver": /dist\/(gateway|runs|core)\//,
  "Routes, keys, logs and metrics": /dist\/(server|accounts)\/|fastify|find-my-way|pino|prom-client/,
};
const REST = "The event loop, promises and garbage collection";

const { nodes, samples = [] }: Profiler.Profile = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8"));
const areaOf = new Map<number, string>();
// A parent comes before its children.
for (const { id, callFrame, children = [] } of nodes) {
  const own = Object.keys(AREAS).find((area) => AREAS[area]?.test(callFrame.url));
  const area = callFrame.functionName === "(idle)" ? "idle" : (own ?? areaOf.get(id) ?? REST);
  for (const node of [id, ...children]) areaOf.set(node, area);
}

const busy = samples.slice(samples.length / 2).filter((id) => areaOf.get(id) !== "idle");
for (const area of [...Object.keys(AREAS), REST]) {
  const share = busy.filter((id) => areaOf.get(id) === area).length / busy.length;
  console.log(`| ${area} | ${Math.round(100 * share)}% |`);
}
