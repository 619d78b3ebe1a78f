// Compiles src/ into dist/. `prepare` runs this before there is a new enough Node, so it must work on Node 20.
import { spawnSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

// The compiler leaves behind the output of deleted sources, which would then be packed.
rmSync("dist", { recursive: true, force: true });
// Types are checked by `npm run typecheck`.
const { status } = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc", "--noCheck"], { stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);
chmodSync("dist/cli/bin.js", 0o755);
