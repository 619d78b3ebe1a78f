// Where the default Node is too old, installs a newer one as node_modules/.bin/node, which npm scripts find first.
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { isSupportedNode, NODE_REQUIREMENT, RECOMMENDED_NODE } from "../dist/app/node-version.js";
import { installNode } from "./install-node.js";

const link = "node_modules/.bin/node";

if (!isSupportedNode(process.versions)) {
  const source = installNode(RECOMMENDED_NODE, resolve("node_modules/.node"));
  if (source) {
    mkdirSync("node_modules/.bin", { recursive: true });
    rmSync(link, { force: true });
    symlinkSync(`../.node/${source.binary}`, link);
    console.error(
      `Node ${process.versions.node} is too old, so npm scripts will use Node ${RECOMMENDED_NODE} from ${source.name}.`,
    );
  } else {
    console.error(`Caretgate needs ${NODE_REQUIREMENT}, and could not fetch it. Install it, then run npm ci again.`);
    process.exitCode = 1;
  }
}
