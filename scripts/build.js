// Compiles src/ and console/ into dist/. `prepare` runs this before there is a new enough Node, so it must work on Node 20.
import { spawnSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function run(...args) {
  // Vitest sets NODE_ENV, which would select React's development build.
  const env = { ...process.env, NODE_ENV: "production" };
  const { status } = spawnSync(process.execPath, args, { stdio: "inherit", env });
  if (status !== 0) process.exit(status ?? 1);
}

// The compiler leaves behind the output of deleted sources, which would then be packed.
rmSync("dist", { recursive: true, force: true });
// Types are checked by `npm run typecheck`.
run("node_modules/typescript/bin/tsc", "--noCheck", "--emitDeclarationOnly");
run("node_modules/vite/bin/vite.js", "build", "--config", "scripts/bundle.config.js");
run("node_modules/vite/bin/vite.js", "build", "console");
chmodSync("dist/cli/bin.js", 0o755);
