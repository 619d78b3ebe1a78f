import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openRegistry } from "../../src/agents/definitions/registry.ts";
import { loadPolicyFile } from "../../src/policy/index.ts";
import { tree } from "../support/tree.ts";

const protectedPaths = { secret: [], except: [], readOnly: [] };
const exporting = (body) => `export default { ${body} };`;
const tool = (more = "") => exporting(`description: "A tool.", execute: (input) => input, ${more}`);

function folder(files, serverPolicy?) {
  const root = tree({});
  const dir = tree({ "instructions.md": "# Bot\n\nBe useful.\n", ...files }, join(root, "bot"));
  const registry = openRegistry({ dir: root, protectedPaths, serverPolicy });
  return { root, dir, registry, get: () => registry.get("bot") };
}

const actionOf = async ({ policy }, tool, args = {}, kind = "builtin") =>
  (await policy.beforeTool({ tool, args, kind }, { caller: "me", workspace: "/workspace" })).action;

test("instructions alone make an agent", async () => {
  const { get, dir } = folder({ "instructions.md": "\uFEFF# Bot\r\n\r\nBe useful.\r\n" });
  expect(await get()).toMatchObject({
    name: "bot",
    dir,
    description: "Be useful.",
    instructions: "# Bot\n\nBe useful.",
    model: "auto",
    filesDir: undefined,
    tools: [],
    limits: { toolTimeoutMs: 1_800_000, approvalTimeoutMs: 86_400_000, maxToolCalls: 1000 },
  });
});

test("only folders are agents, and no name leads out of the registry", async () => {
  const { root, registry } = folder({ "subagents/inner/instructions.md": "Hi." });
  tree({ "README.md": "", "_shared/x.ts": "", ".git/HEAD": "", "node_modules/x/index.js": "" }, root);
  expect(await registry.names()).toEqual(["bot"]);
  for (const name of ["nobody", "..", "bot/subagents/inner", "_shared"]) {
    await expect(registry.get(name)).rejects.toMatchObject({ code: "not_found" });
  }
});

test("an agent inside an installed package may be in TypeScript", async () => {
  const files = {
    "bot/instructions.md": "Hi.",
    "bot/agent.ts": 'import { name } from "../_shared.ts"; export default { model: name as string };',
    "_shared.ts": 'export const name: string = "typed";',
  };
  const dir = tree(files, join(tree({}), "node_modules/@acme/agents"));
  expect(await openRegistry({ dir, protectedPaths }).get("bot")).toMatchObject({ model: "typed" });
});

test("a tool imports caretgate and zod with nothing installed, and checks its arguments", async () => {
  const { get } = folder({
    "package.json": '{ "type": "commonjs" }',
    "tools/pay.ts": `
      import { defineTool } from "caretgate";
      import { z } from "zod";
      const inputSchema = z.object({ amount: z.number(), unit: z.string().default("EUR") });
      export default defineTool({
        description: "Pays.",
        inputSchema,
        needsApproval: ({ amount }) => amount > 10,
        execute: ({ amount, unit }, { caller }): string => [caller, amount, unit].join(" "),
      });`,
    "tools/plain.js": tool('inputSchema: { type: "object", required: ["id"] }, needsApproval: () => {}'),
    "tools/_helper.ts": "",
    "tools/pay.test.ts": "",
  });
  const [pay, plain, ...others] = (await get()).tools;
  expect(others).toEqual([]);
  expect(pay.inputSchema).toMatchObject({ type: "object", required: ["amount"] });
  const call = await pay.prepare({ amount: 5 });
  const context = { caller: "me", signal: new AbortController().signal };
  expect([call.needsApproval, await call.execute(context)]).toEqual([false, "me 5 EUR"]);
  expect((await pay.prepare({ amount: 50 })).needsApproval).toBe(true);
  await expect(pay.prepare({ amount: "5" })).rejects.toThrow("amount: Invalid input");
  await expect(plain.prepare({})).rejects.toThrow("'id'");
  expect((await plain.prepare({ id: 1 })).needsApproval).toBe(true);
});

test("an agent is read again when a file changes, and only then", async () => {
  const { get, dir } = folder({
    "agent.ts": 'import { model } from "../_shared/model.ts"; export default { model };',
    "../_shared/model.ts": 'export const model = "one";',
  });
  const [first, second] = await Promise.all([get(), get()]);
  expect(second).toBe(first);
  expect(await get()).toBe(first);

  tree({ "../_shared/model.ts": 'export const model = "two";' }, dir);
  expect((await get()).model).toBe("two");
  tree({ "policy.yaml": "default: deny" }, dir);
  expect(await actionOf(await get(), "read", { path: "a" })).toBe("deny");
  tree({ "tools/late.ts": "export default 1" }, dir);
  await expect(get()).rejects.toMatchObject({ code: "invalid_request" });
  tree({ "tools/late.ts": tool() }, dir);
  expect((await get()).tools).toMatchObject([{ name: "late" }]);
  rmSync(dir, { recursive: true });
  await expect(get()).rejects.toMatchObject({ code: "not_found" });
});

test("a subagent has its parent's settings and policy, which it can only tighten", async () => {
  const server = tree({ "server.yaml": "rules: [{ tool: delete, action: deny }]" });
  const { get, dir } = folder(
    {
      "agent.ts": exporting('model: "big", workspaceRoots: ["../repos"], limits: { maxToolCalls: 7 }'),
      "Policy.YML": "rules: [{ tool: [fetch, delete], action: allow }]",
      "subagents/aide/instructions.md": "Assist.",
      "subagents/aide/agent.ts": exporting("limits: { toolTimeoutMs: 5 }"),
      "subagents/aide/policy.yaml": "default: allow",
      "subagents/aide/policy.ts": exporting('beforeTool: ({ tool }) => (tool === "fetch" ? "ask" : undefined)'),
    },
    await loadPolicyFile(join(server, "server.yaml")),
  );
  const parent = await get();
  const [aide] = parent.subagents;
  const inherited = { model: "big", workspaceRoots: [join(dir, "../repos")] };
  expect(aide).toMatchObject({ ...inherited, limits: { maxToolCalls: 7, toolTimeoutMs: 5 } });
  const actions = (agent) => Promise.all(["fetch", "delete", "write"].map((name) => actionOf(agent, name)));
  expect(await actions(parent)).toEqual(["allow", "deny", "ask"]);
  expect(await actions(aide)).toEqual(["ask", "deny", "ask"]);
});

test("skills are listed, and read by a tool that stays in their folder", async () => {
  const { get, dir } = folder({
    "skills/release/SKILL.md": "---\r\nname: release\r\ndescription: >\r\n  Cuts a\r\n  release.\r\n---\r\nTag it.",
    "skills/release/notes/list.md": "A list.",
    "skills/triage.md": "# Triage\n\nSorts issues.",
  });
  symlinkSync(join(dir, "instructions.md"), join(dir, "skills/release/link.md"));
  const { instructions, tools } = await get();
  expect(instructions).toContain("- release: Cuts a release.\n- triage: Sorts issues.");
  const read = async (args) => (await tools[0].prepare(args)).execute({ signal: new AbortController().signal });
  expect(await read({ name: "release" })).toContain("Tag it.");
  expect(await read({ name: "release", file: "notes/list.md" })).toBe("A list.");
  for (const file of ["../../instructions.md", join(dir, "instructions.md"), "link.md", "notes"]) {
    await expect(read({ name: "release", file })).rejects.toThrow("has no text file");
  }
  await expect(read({ name: "triage", file: "../instructions.md" })).rejects.toThrow("has no text file");
});

test.for([
  ["instructions.md", " \n", ": is empty"],
  ["instructions.md", Buffer.from("Hi", "utf16le"), ": not UTF-8"],
  ["agent.ts", "export const model = 1;", ": has no default export"],
  ["agent.ts", "\nthrow new Error('boom');", ":2: could not be loaded. Error: boom"],
  ["agent.ts", "\n\nexport default {;", ":3: could not be loaded. SyntaxError"],
  ["agent.ts", exporting('modle: "x"'), ': "modle" is not known. Did you mean model?'],
  ["agent.ts", exporting('schedules: [{ cron: "daily", message: "Go" }]'), ': schedules[0].cron: "daily" is not a'],
  [
    "agent.ts",
    exporting('schedules: [{ cron: "0 0 31 2 *", message: "Go" }]'),
    ': schedules[0].cron: "0 0 31 2 *" never',
  ],
  [
    "agent.ts",
    exporting('schedules: [{ cron: "@daily", message: "Go", timezone: "Mars" }]'),
    ": schedules[0].timezone",
  ],
  ["agent.ts", exporting("limits: { approvalTimeoutMs: 3e9 }"), ": limits.approvalTimeoutMs: is more than 24 days"],
  ["agent.ts", exporting('mcpServers: { a: { command: "a", arg: [] } }'), ': mcpServers.a: "arg" is not known'],
  ["tools/a.ts", tool("needsAproval: true"), ': "needsAproval" is not known. Did you mean needsApproval?'],
  ["tools/a.ts", exporting("execute() {}"), ": description: is missing"],
  ["tools/a.ts", tool('inputSchema: { type: "string" }'), ": inputSchema: must be z.object"],
  ["tools/a.ts", `import { z } from "zod"; ${tool("inputSchema: z.string()")}`, ": inputSchema: must be z.object"],
  ["tools/Shell.ts", tool(), ": has the same name as a built-in tool"],
  ["tools/a b.ts", tool(), ": rename this file"],
  ["skills/a.md", "---\ndescription: A\n---\n", ": is empty"],
  ["policy.json", "{}", ": is not read. Did you mean policy.yaml"],
  ["polcy.yaml", "", ": is not read. Did you mean policy.yaml"],
  ["policy.yaml", "rules:\n  - { tool: wrte, action: deny }", ':2: there is no tool "wrte". Did you mean write?'],
  ["policy.yaml", "rules:\n  - { tool: shell, args: { cmd: rm }, action: deny }", ':2: shell has no argument "cmd"'],
  ["policy.ts", exporting("beforeTools() {}"), ': "beforeTools" is not known'],
])("a mistake is reported with its file: %s %#", async ([file, content, message]) => {
  const { get, dir } = folder({ [file]: content });
  await expect(get()).rejects.toThrow(join(dir, file) + message);
});

test("every mistake is reported at once", async () => {
  const { get } = folder({
    "policy.yaml": "",
    "policy.yml": "",
    "tools/aide.ts": tool(),
    "subagents/aide/instructions.md": "Assist.",
    "subagents/mute/agent.ts": exporting(""),
  });
  const { message } = await get().catch((error) => error);
  expect(message.split("\n")).toEqual([
    expect.stringContaining("has both policy.yaml and policy.yml"),
    expect.stringMatching(/aide: has the same name as .*aide\.ts/),
    expect.stringContaining("mute/instructions.md: is missing"),
  ]);
});
