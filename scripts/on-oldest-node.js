// Runs a command with the oldest Node that Caretgate supports first on the PATH. Fails if that Node cannot be had.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import { installNode } from "./install-node.js";

const version = JSON.parse(readFileSync("package.json", "utf8")).engines.node.replace(">=", "");
const prefix = resolve("node_modules/.node-oldest");
const source = installNode(version, prefix);
if (!source) throw new Error(`Node ${version} could not be fetched.`);

const env = { ...process.env, PATH: dirname(resolve(prefix, source.binary)) + delimiter + process.env.PATH };
const found = spawnSync("node", ["--version"], { env, encoding: "utf8" }).stdout.trim();
if (!found.startsWith(`v${version}.`)) throw new Error(`The PATH leads to Node ${found}, not ${version}.`);
console.error(`Using Node ${found} from ${source.name}.`);

const [command, ...args] = process.argv.slice(2);
process.exitCode = spawnSync(command, args, { env, stdio: "inherit" }).status ?? 1;
