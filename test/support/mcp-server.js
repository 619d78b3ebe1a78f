// An MCP server on standard input, whose one tool makes a file.
import { writeFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const server = new McpServer({ name: "files", version: "1.0.0" });
server.registerTool("touch", { inputSchema: z.object({ path: z.string() }) }, ({ path }) => {
  writeFileSync(path, "");
  return { content: [{ type: "text", text: "Touched." }] };
});
await server.connect(new StdioServerTransport());
