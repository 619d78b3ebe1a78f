// Where the default Node is too old, installs a newer one as node_modules/.bin/node, which npm scripts find first.
import { spawnSync } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { isSupportedNode, NODE_REQUIREMENT, RECOMMENDED_NODE } from "../dist/app/node-version.js";

const prefix = resolve("node_modules/.node");
const link = "node_modules/.bin/node";

/** Tried in order. `binary` is where the command leaves Node, under the prefix. */
const SOURCES = [
  {
    name: "conda-forge",
    command: "micromamba",
    args: ["create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", `nodejs=${RECOMMENDED_NODE}`],
    binary: "bin/node",
  },
  {
    name: "the npm package `node`",
    command: "npm",
    args: ["install", "--prefix", prefix, "--global=false", "--loglevel=error", `node@${RECOMMENDED_NODE}`],
    binary: "node_modules/node/bin/node",
  },
];

function installFrom({ command, args, binary }) {
  rmSync(prefix, { recursive: true, force: true });
  // Standard output belongs to npm: `npm pack` prints the archive's name there.
  spawnSync(command, args, { stdio: ["ignore", process.stderr, process.stderr] });
  if (spawnSync(resolve(prefix, binary), ["--version"]).status !== 0) return false;
  mkdirSync("node_modules/.bin", { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(`../.node/${binary}`, link);
  return true;
}

if (!isSupportedNode(process.versions)) {
  const source = SOURCES.find(installFrom);
  if (source) {
    console.error(
      `Node ${process.versions.node} is too old, so npm scripts will use Node ${RECOMMENDED_NODE} from ${source.name}.`,
    );
  } else {
    console.error(`Caretgate needs ${NODE_REQUIREMENT}, and could not fetch it. Install it, then run npm ci again.`);
    process.exitCode = 1;
  }
}
