#!/usr/bin/env node
// Stands in for Cursor's CLI. Tests start it often, so it is compiled once and uses neither the ACP nor the MCP SDK.
import { enableCompileCache, flushCompileCache } from "node:module";
import { join } from "node:path";

enableCompileCache(join(import.meta.dirname, "../../../node_modules/.cache/acp-agent"));
await import("./main.ts");
flushCompileCache();
