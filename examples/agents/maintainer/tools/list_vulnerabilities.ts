import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { defineTool } from "caretgate";
import { z } from "zod";

const Audit = z.object({
  vulnerabilities: z.record(
    z.string(),
    z.object({ name: z.string(), severity: z.string(), range: z.string(), fixAvailable: z.unknown() }),
  ),
});

export default defineTool({
  description: "Lists the dependencies that have known vulnerabilities, and whether each has a fix.",
  inputSchema: z.object({
    folder: z
      .string()
      .regex(/^(\.|\w[\w.-]*(\/\w[\w.-]*)*)$/)
      .default(".")
      .describe("The folder in the workspace that holds package-lock.json."),
  }),
  // The names and versions of all dependencies, private ones too, go to the registry.
  needsApproval: true,
  timeoutMs: 120_000,
  async execute({ folder }, { workspace, signal }) {
    const cwd = join(workspace, folder);
    if (!existsSync(join(cwd, "package-lock.json"))) return "There is no package-lock.json here, so nothing to audit.";

    // A repository's .npmrc can quote variables, so npm gets none of the gateway's.
    const env = { PATH: process.env.PATH, HOME: process.env.HOME };
    const args = ["audit", "--json", "--audit-level=none"];
    const { stdout } = await promisify(execFile)("npm", args, { cwd, env, signal, maxBuffer: 50_000_000 });
    return Object.values(Audit.parse(JSON.parse(stdout)).vulnerabilities);
  },
});
