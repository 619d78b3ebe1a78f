#!/usr/bin/env node
// Stands in for Cursor's CLI. Tests start it often, so it is compiled once and uses neither the ACP nor the MCP SDK.
import { enableCompileCache, flushCompileCache } from "node:module";
import { join } from "node:path";

const { old } = JSON.parse(process.env.CURSOR_SCRIPTED_QUIRKS ?? "{}");
const args = process.argv.slice(2);
// As with Commander, `--version` is answered before any other flag is checked.
if (args.includes("--version")) {
  console.log(old ? "2026.03.11-0000000" : "2026.10.01-0000000");
  process.exit();
}
if (!old && args[0] === "--disable-auto-update") args.shift();
if (args.join(" ") !== "acp") throw new Error("Usage: agent acp");

enableCompileCache(join(import.meta.dirname, "../../../node_modules/.cache/acp-agent"));
await import("./main.ts");
flushCompileCache();
