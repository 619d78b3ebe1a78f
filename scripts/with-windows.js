// Runs a command with a scratch Wine prefix in WINDOWS_PREFIX. Its drive C has Node for Windows in `node`, and in `app`
// the packed package, installed as it is on Windows. This needs the network, so that the command does not.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Node 24 crashes in Debian's Wine. */
const NODE = "nodejs=22";

const prefix = mkdtempSync(join(tmpdir(), "caretgate-wine-"));
const [node, app] = ["node", "app"].map((name) => join(prefix, "drive_c", name));
const run = (command, ...args) => execFileSync(command, args, { stdio: ["ignore", "ignore", "inherit"] });

try {
  mkdirSync(app, { recursive: true });
  run("micromamba", "create", "-qy", "-p", node, "--platform=win-64", "--override-channels", "-c", "conda-forge", NODE);
  run("npm", "pack", "--loglevel=error", "--pack-destination", app);
  const forWindows = ["--os=win32", "--cpu=x64", "--ignore-scripts", "--omit=dev"];
  run("npm", "install", "--loglevel=error", "--prefix", app, ...forWindows, join(app, readdirSync(app)[0]));

  const [command, ...args] = process.argv.slice(2);
  const env = { ...process.env, WINDOWS_PREFIX: prefix };
  process.exitCode = spawnSync(command, args, { env, stdio: "inherit" }).status ?? 1;
} finally {
  rmSync(prefix, { recursive: true, force: true, maxRetries: 3 });
}
