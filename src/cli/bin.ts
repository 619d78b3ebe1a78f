#!/usr/bin/env node
// Old versions of Node must be able to load this file and its static imports, to be told that they are too old.
import module from "node:module";
import { fileURLToPath } from "node:url";
import { isSupportedNode, NODE_REQUIREMENT, RECOMMENDED_NODE } from "../app/node-version.ts";
import { shellLine } from "../app/shell-line.ts";

if (isSupportedNode(process.versions)) {
  // Kept with the package, so that it is as trusted as the code and goes with it. If that is read-only, there is none.
  module.enableCompileCache(fileURLToPath(new URL("../../node_modules/.cache/caretgate", import.meta.url)));
  void import("./main.ts").then(({ main }) => main());
} else {
  const self = fileURLToPath(import.meta.url);
  const remedy = shellLine("npx", "--yes", `node@${RECOMMENDED_NODE}`, self, ...process.argv.slice(2));
  console.error(`caretgate: needs ${NODE_REQUIREMENT}, not ${process.versions.node}. Run: ${remedy}`);
  process.exitCode = 1;
}
