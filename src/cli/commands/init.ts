import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { Command } from "commander";
import { NAME, NAME_RULE } from "../../agents/definitions/names.ts";
import { shellLine } from "../../app/shell-line.ts";
import { failure, systemFailure } from "../../core/failure.ts";
import { PACKAGE_ROOT } from "../../core/package-files.ts";

const SANDBOX =
  process.platform === "win32"
    ? `  // Windows has no sandbox, so a command that you allow can do all that you can. Under WSL 2, add:
  // sandbox: { network: [] },`
    : `  // Commands and file tools reach only the workspace, and the hosts listed here, such as "registry.npmjs.org".
  sandbox: { network: [] },`;

const FILES = {
  "instructions.md": `You are a careful assistant who works in the current workspace.

Read before you change anything, keep changes small, and end by saying what you did.
`,
  "agent.ts": `import { defineAgent } from "caretgate";

export default defineAgent({
  // \`caretgate models\` lists the others.
  model: "auto",
${SANDBOX}
});
`,
  "tools/get_time.ts": `import { defineTool } from "caretgate";
import { z } from "zod";

// The file's name is the tool's name.
export default defineTool({
  description: "Tells the current date and time.",
  inputSchema: z.object({ timeZone: z.string().default("UTC").describe("For example Europe/Paris.") }),
  needsApproval: false,
  execute: ({ timeZone }) => new Date().toLocaleString("en-GB", { timeZone, timeZoneName: "short" }),
});
`,
  "policy.yaml": `# Deny beats ask, and ask beats allow. Where no rule matches, reads inside the
# workspace and this agent's own tools are allowed, and the rest asks.
rules:
  - { tool: shell, args: { command: "git status *" }, action: allow }
  - { tool: [read, write], args: { path: "**/.env" }, action: deny, reason: Secrets stay as they are. }
`,
  // As .mts, it is a module whatever the nearest package.json says.
  "agent.test.mts": `import assert from "node:assert/strict";
import { basename } from "node:path";
import { test } from "node:test";
import { createTestHost } from "caretgate/testing";

// A script plays the model, so this needs no account. The agent's tools and policy are the real ones.
test("it tells the time, and cannot read secrets", async (t) => {
  const { sessions, close } = await createTestHost({
    agents: import.meta.dirname,
    async model({ call }) {
      assert.match((await call("read", { path: ".env" })).output, /Secrets stay as they are/);
      const time = await call("get_time", { timeZone: "UTC" });
      return \`It is \${time.output}.\`;
    },
  });
  t.after(close);

  const turn = await sessions.create({ agent: basename(import.meta.dirname), message: "What time is it?" });
  const { answer, error } = await sessions.waitForCompletion(turn);
  assert.equal(error, undefined);
  assert.match(answer ?? "", /^It is .* UTC/);
});
`,
};

export const init = new Command("init")
  .description("make the folder of a new agent")
  .argument("[dir]", "the folder, whose name is the agent's", join("agents", "assistant"))
  .action((given: string) => {
    const dir = resolve(given);
    const name = basename(dir);
    if (!NAME.test(name)) throw failure(`An agent cannot be called ${JSON.stringify(name)}. ${NAME_RULE}`);
    try {
      if (existsSync(dir) && readdirSync(dir).some((entry) => !entry.startsWith("."))) {
        throw failure(`${given} is not empty. Name a new folder, such as ${join("agents", "reviewer")}.`);
      }
      for (const [path, content] of Object.entries(FILES)) {
        mkdirSync(dirname(join(dir, path)), { recursive: true });
        writeFileSync(join(dir, path), content, { flag: "wx" });
      }
      linkPackage(dir);
    } catch (caught) {
      throw systemFailure(`make ${given}`, caught);
    }

    const agents = relative(".", dirname(dir)) || ".";
    console.log(`Made ${given}, with ${Object.keys(FILES).join(", ")}.

Say what the agent is to do in ${join(given, "instructions.md")}, then:

  ${shellLine("caretgate", "check", given)}
  ${shellLine("node", "--test", join(given, "agent.test.mts"))}
  ${shellLine("caretgate", "run", name, "What time is it?", "--agents", agents, "--demo")}
  ${shellLine("caretgate", "serve", "--agents", agents)}`);
  });

/** Lets the test import this package where the project has not installed it, as when the command is a global one. */
function linkPackage(dir: string): void {
  if (isInstalledAbove(dir)) return;
  const modules = join(dir, "node_modules");
  mkdirSync(modules);
  writeFileSync(join(modules, ".gitignore"), "*\n");
  symlinkSync(PACKAGE_ROOT, join(modules, "caretgate"), "junction");
}

function isInstalledAbove(dir: string): boolean {
  return existsSync(join(dir, "node_modules", "caretgate")) || (dirname(dir) !== dir && isInstalledAbove(dirname(dir)));
}
