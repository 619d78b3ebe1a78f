import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { resolve } from "node:path";

/** Tried in order. `binary` is where the command leaves Node, under the prefix. */
const sources = (version, prefix) => [
  {
    name: "conda-forge",
    command: "micromamba",
    args: ["create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", `nodejs=${version}`],
    binary: "bin/node",
  },
  {
    name: "the npm package `node`",
    command: "npm",
    args: ["install", "--prefix", prefix, "--global=false", "--loglevel=error", `node@${version}`],
    binary: "node_modules/node/bin/node",
  },
];

/** Installs a version of Node in the folder `prefix`, and gives the source that had it, if one did. */
export function installNode(version, prefix) {
  return sources(version, prefix).find(({ command, args, binary }) => {
    rmSync(prefix, { recursive: true, force: true });
    // Standard output belongs to npm: `npm pack` prints the archive's name there.
    spawnSync(command, args, { stdio: ["ignore", process.stderr, process.stderr] });
    return spawnSync(resolve(prefix, binary), ["--version"]).status === 0;
  });
}
