// A program for agents that reach MCP servers only over stdio. It passes each message on to the tool server.
import { createInterface } from "node:readline";

const [url = ""] = process.argv.slice(2);
const headers = new Headers({
  authorization: process.env.MCP_AUTHORIZATION ?? "",
  accept: "application/json, text/event-stream",
  "content-type": "application/json",
});

async function relay(body: string): Promise<void> {
  const response = await fetch(url, { method: "POST", headers, body });
  const session = response.headers.get("mcp-session-id");
  if (session) headers.set("mcp-session-id", session);
  const reply = await response.text();
  if (reply) process.stdout.write(`${reply}\n`);
}

createInterface({ input: process.stdin })
  // A call that the agent cancelled is never answered, so a failed request is no reason to exit.
  .on("line", (line) => relay(line).catch((error: unknown) => console.error(String(error))))
  .on("close", () => process.exit(0));
