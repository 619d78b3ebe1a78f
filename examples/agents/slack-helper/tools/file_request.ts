import { appendFile } from "node:fs/promises";
import { defineTool } from "caretgate";
import { z } from "zod";

export default defineTool({
  description: "Files a request for access or equipment, in the name of the person who asked.",
  inputSchema: z.object({ request: z.string().describe("What is needed, and why.") }),
  // The thread gets Allow and Deny buttons.
  needsApproval: true,
  async execute({ request }, { sender, workspace }) {
    // Call your ticket system here.
    await appendFile(`${workspace}/requests.jsonl`, `${JSON.stringify({ from: sender?.id, request })}\n`);
    return "Filed.";
  },
});
