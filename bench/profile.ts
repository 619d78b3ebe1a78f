// `node bench/profile.ts FILE`: where the main thread's time went in the second half of a CPU profile, once it was warm.
import { readFileSync } from "node:fs";
import type { Profiler, Runtime } from "node:inspector";

/** A sample belongs to the innermost function on its stack whose file matches one of these. */
const AREAS: Readonly<Record<string, RegExp>> = {
  "The database": /src\/store\/|kysely/,
  "Protobuf and the backend": /@bufbuild|@connectrpc|src\/(backends|wire)\//,
  "Node's sockets, HTTP and streams": /^node:(net|_http|internal\/(http2|stream))/,
  "Parsing, checking and encoding": /src\/(dialects\/|core\/input\/)|\/zod\//,
  "Digests, parking and the turn driver": /src\/(gateway|runs|core)\//,
  "Routes, keys, logs and metrics": /src\/(server|accounts)\/|fastify|find-my-way|pino|prom-client/,
};
const REST = "The event loop, promises and garbage collection";

const chunks = new Map<string, string[]>();

/** The file that a function was written in. A chunk names each module in it in a comment. */
function sourceOf({ url, lineNumber }: Runtime.CallFrame): string {
  if (!url.includes("/dist/chunks/")) return url;
  if (!chunks.has(url)) chunks.set(url, readFileSync(new URL(url), "utf8").split("\n"));
  return chunks.get(url)?.findLast((line, index) => index <= lineNumber && /^\/\/ \S+$/.test(line)) ?? url;
}

const { nodes, samples = [] }: Profiler.Profile = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8"));
const areaOf = new Map<number, string>();
// A parent comes before its children.
for (const { id, callFrame, children = [] } of nodes) {
  const source = sourceOf(callFrame);
  const own = Object.keys(AREAS).find((area) => AREAS[area]?.test(source));
  const area = callFrame.functionName === "(idle)" ? "idle" : (own ?? areaOf.get(id) ?? REST);
  for (const node of [id, ...children]) areaOf.set(node, area);
}

const busy = samples.slice(samples.length / 2).filter((id) => areaOf.get(id) !== "idle");
for (const area of [...Object.keys(AREAS), REST]) {
  const share = busy.filter((id) => areaOf.get(id) === area).length / busy.length;
  console.log(`| ${area} | ${Math.round(100 * share)}% |`);
}
