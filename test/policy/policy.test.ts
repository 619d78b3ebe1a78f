import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { gatewayPolicy, linkTargets } from "../../src/policy/index.ts";
import { tree } from "../support/tree.ts";
import { judge, rules } from "./judge.ts";

describe("layers", () => {
  test("with no file, reads in the workspace and the agent's tools are allowed, and the rest asks", async () => {
    const { action } = await judge([]);
    for (const tool of ["read", "grep", "ls"]) {
      expect(await action(tool, { path: "src" })).toBe("allow");
      expect(await action(tool, { path: "/srv/elsewhere" })).toBe("ask");
      // Another session's private workspace.
      expect(await action(tool, { path: "../[w]-other" })).toBe("deny");
    }
    expect(await action("mine", {}, "agent")).toBe("allow");
    for (const tool of ["write", "delete", "shell", "fetch", "mcp:read"]) expect(await action(tool)).toBe("ask");
  });

  test("the strictest opinion wins, and a file without a default may have none", async () => {
    const { action, verdict } = await judge([
      "rules: [{ tool: 'MCP:*', action: allow }, { tool: 'mcp:drop_*', action: deny, reason: Never. }]",
      "rules: [{ tool: 'mcp:{drop_a,send}', action: ask }]",
    ]);
    expect(await action("mcp:list")).toBe("allow");
    expect(await action("mcp:send")).toBe("ask");
    expect(await verdict("mcp:drop_a", {})).toEqual({ action: "deny", reason: "Never." });
  });

  test("a denial that ends the turn wins over one that does not", async () => {
    const { verdict } = await judge([
      "rules: [{ tool: '*', action: deny, reason: No. }, { tool: pay, action: deny, reason: Stop., EndTurn: true }]",
      { beforeTool: ({ tool }) => ({ action: "deny", endTurn: tool === "send" }) },
    ]);
    expect(await verdict("pay", {})).toEqual({ action: "deny", reason: "Stop.", endTurn: true });
    expect(await verdict("send", {})).toMatchObject({ action: "deny", endTurn: true });
    expect(await verdict("list", {})).toEqual({ action: "deny", reason: "No." });
  });

  test("an ask carries its rule's reason, whatever else in the line asks", async () => {
    const { verdict } = await judge([
      "rules: [{ tool: shell, args: { command: npm publish }, action: ask, reason: Public. }]",
    ]);
    expect(await verdict("shell", { command: "make && npm publish" })).toEqual({ action: "ask", reason: "Public." });
  });

  test("a default holds only where no rule of its file matches", async () => {
    const { action } = await judge(["default: deny\nrules: [{ tool: pay, args: { amount: 5 }, action: allow }]"]);
    expect(await action("pay", { amount: 5 }, "agent")).toBe("allow");
    for (const args of [{ amount: 50 }, { amount: [5, 6] }, {}])
      expect(await action("pay", args, "agent")).toBe("deny");
  });
});

describe("paths", () => {
  const ENV = "default: allow\nrules: [{ tool: [read, write], args: { path: ['**/.env', ~/.ssh] }, action: deny }]";

  test("a denied file is denied by every name", async () => {
    const { action, workspace } = await judge([ENV], { "a/b/c": "" });
    symlinkSync(".env", join(workspace, "dangling"));
    symlinkSync("loop", join(workspace, "loop"));
    const names = [
      ".env",
      "a/../.env",
      ".x/new/.ENV",
      "dangling",
      "/srv/.env",
      join(homedir(), ".ssh/id"),
      "~/.ssh/id",
    ];
    for (const path of [...names, "loop", "a\0", ["a"]]) {
      expect([path, await action("write", { path })]).toEqual([path, "deny"]);
    }
    expect(await action("write", { path: ".env.example" })).toBe("allow");
  });

  test("a call's links are told with their real targets", async () => {
    const { workspace, root } = await judge([]);
    const alias = join(root, "alias");
    symlinkSync(workspace, alias);
    symlinkSync(join(root, "elsewhere"), join(workspace, "out"));
    const targets = (tool, args) => linkTargets({ tool, args, kind: "builtin" }, { caller: "me", workspace: alias });
    const target = join(root, "elsewhere/a");
    expect(targets("write", { path: join(alias, "out/a") })).toEqual([{ path: join(alias, "out/a"), target }]);
    expect(targets("shell", { command: "cat <> out/a > b" })).toEqual([{ path: join(workspace, "out/a"), target }]);
    expect(targets("write", { path: join(alias, "a") })).toEqual([]);
  });

  test("an allowed folder cannot be left", async () => {
    const yaml = "rules: [{ tool: [write, ls], args: { path: [src/**, docs/**] }, action: allow }]";
    const { action, workspace, root } = await judge([yaml], { "src/a": "" });
    symlinkSync(join(root, "elsewhere/deep"), join(workspace, "src/out"));
    symlinkSync(root, join(workspace, "docs"));
    expect(await action("write", { path: "./src/new/.file" })).toBe("allow");
    for (const path of ["src/../a", "src/out/a", "src/out/../a", "docs/a", "srcs/a", "SRC/a"]) {
      expect([path, await action("write", { path })]).toEqual([path, "ask"]);
    }
  });

  test("a search leaves a denied file out, and a deletion does not get round it", async () => {
    const { action, verdict, workspace } = await judge([ENV], { "app/deep/.env": "", "b/.env/x": "", "src/a.ts": "" });
    const leaveOut = [join(workspace, "app/deep/.env")];
    for (const glob of ["", ".e*", "*.{ts,env}"]) {
      expect(await verdict("grep", { path: "app", glob })).toEqual({ action: "allow", leaveOut });
    }
    expect(await verdict("grep", { glob: "**/*.ts" })).toEqual({
      action: "allow",
      leaveOut: [join(workspace, "b/.env")],
    });
    expect(await verdict("grep", { path: "src" })).toEqual({ action: "allow" });
    expect([await action("grep", { path: "app/deep/.env" }), await action("delete", { path: "app" })]).toEqual([
      "deny",
      "deny",
    ]);
  });

  test("a search that has to ask still leaves denied files out", async () => {
    const asks = "rules: [{ tool: read, args: { path: '*.pem' }, action: ask, reason: Keys. }]";
    const { verdict, workspace } = await judge([ENV, asks], { ".env": "", "a.pem": "" });
    const leaveOut = [join(workspace, ".env")];
    expect(await verdict("grep", {})).toMatchObject({
      action: "ask",
      reason: expect.stringContaining("Keys."),
      leaveOut,
    });
  });

  test("a search with over 1,000 files to leave out is denied", async () => {
    const files = Object.fromEntries(Array.from({ length: 1001 }, (_, index) => [`${index}.pem`, ""]));
    const { verdict } = await judge(["rules: [{ tool: read, args: { path: '*.pem' }, action: deny }]"], files);
    expect(await verdict("grep", {})).toMatchObject({ action: "deny", reason: expect.stringContaining("narrower") });
  });

  test("a rule ends the turn at a protected path too", async () => {
    const { verdict } = await judge(["rules: [{ tool: read, args: { path: '**/key' }, action: deny, endTurn: true }]"]);
    expect(await verdict("read", { path: "../../key" })).toMatchObject({ action: "deny", endTurn: true });
  });

  test("no rule opens the gateway's own files", async () => {
    const { action, root, workspace, policy, scene } = await judge(["default: allow"]);
    symlinkSync("/proc/self/cwd", join(workspace, "here"));
    for (const path of ["../../key", join(root, "DATA/key"), "/proc/self/environ", "here/a"]) {
      expect(await action("read", { path })).toBe("deny");
      expect(await action("shell", { command: `cat < ${path}` })).toBe("deny");
    }
    for (const path of [root, "/"]) expect(await action("grep", { path })).toBe("deny");
    const path = join(root, "agents/bot/policy.yaml");
    const actions = await Promise.all(["read", "write", "delete"].map((tool) => action(tool, { path })));
    expect(actions).toEqual(["allow", "deny", "deny"]);
    const use = { tool: "write", args: { path: "~/.cursor/hooks.json" }, kind: "builtin" };
    expect((await policy.beforeTool(use, { ...scene, home: join(root, "data/home") })).action).toBe("deny");
  });
});

test("a URL is matched by where it leads", async () => {
  const { action } = await judge([
    `rules:
      - { tool: fetch, args: { url: "https://*.example.com/*" }, action: allow }
      - { tool: fetch, args: { url: "https://admin.example.com/*" }, action: deny }`,
  ]);
  expect(await action("fetch", { url: "https://docs.example.com/a?b" })).toBe("allow");
  expect(await action("fetch", { url: "https://other.invalid/.example.com/" })).toBe("ask");
  expect(await action("fetch", { url: "https://me@ADMIN.example.com:443" })).toBe("deny");
});

test("patterns that make a regular expression backtrack for ever are answered", async () => {
  const stars = `${"*a".repeat(40)}*b`;
  const args = `{ path: ["${stars}", "${"**/a/".repeat(30)}b", "+(+(a))b"] }`;
  const { action } = await judge([
    `rules: [{ tool: write, args: ${args}, action: deny }, { tool: write, args: { content: "${stars}" }, action: deny }]`,
  ]);
  for (const path of ["a".repeat(200), "a/".repeat(200)]) {
    expect(await action("write", { path, content: "a".repeat(100_000) })).toBe("ask");
  }
});

describe("functions", () => {
  test("are given the call with its path resolved, and cannot change it", async () => {
    const seen = [];
    const beforeTool = (use) => {
      seen.push(structuredClone(use));
      use.args.id = 2;
      return "allow";
    };
    const { action, workspace } = await judge([{ beforeTool }]);
    const args = { id: 1 };
    expect([await action("write", { path: "a/../b" }), await action("mcp:x", args)]).toEqual(["allow", "allow"]);
    expect(seen[0]).toMatchObject({ tool: "write", args: { path: join(workspace, "b") }, caller: "me", workspace });
    expect(args).toEqual({ id: 1 });
  });

  test.for([
    ["throws", () => JSON.parse("secret")],
    ["rejects", () => Promise.reject(new Error("secret"))],
    ["returns nonsense", () => ({ action: "secret" })],
    ["returns a boolean", () => false],
    ["never answers", () => new Promise(() => {})],
  ])("one that %s denies, and only the operator learns why", async ([, broken]) => {
    const errors = [];
    const functions = { beforeModel: broken, beforeTool: broken, onResponse: broken };
    const { verdict, policy, scene } = await judge([functions], {}, { timeoutMs: 5, onError: (e) => errors.push(e) });
    const denied = { action: "deny", reason: "The policy could not judge this, so it is denied." };
    expect(await verdict("read", { path: "a" })).toEqual(denied);
    expect(await policy.beforeModel({ model: "auto", system: "", messages: [] }, scene)).toEqual(denied);
    expect(await policy.onResponse({ text: "Hi", kind: "answer" }, scene)).toEqual(denied);
    expect([errors.length, policy.holdsResponses]).toEqual([3, true]);
  });
});

test.for([
  ["Bash", { command: "make && git push origin" }, "deny"],
  ["shell", { command: ["bash", "-lc", "make; /usr/bin/git push"] }, "deny"],
  ["exec_command", { cmd: ["git", "push"] }, "deny"],
  ["edit", { filePath: "/home/me/app/.env" }, "deny"],
  ["Write", { file_path: ".env" }, "deny"],
  ["Bash", { command: "echo git push; git $verb > /proc/x" }, "allow"],
  ["Read", { file_path: ".env" }, "allow"],
])("on the gateway only denials count: %s %j", async ([tool, args, action]) => {
  const manual = readFileSync(new URL("../../docs/policy.md", import.meta.url), "utf8");
  const example = /On the gateway[^$]*?```yaml\n([^`]+)/.exec(manual)[1];
  const policy = gatewayPolicy(await rules(`default: deny\n${example}  - { tool: "*", action: ask }`));
  expect(await policy.beforeTool({ tool, args, kind: "client" }, { caller: "me" })).toMatchObject({ action });
  expect(policy.holdsResponses).toBe(false);
});

describe("the file", () => {
  test("may be saved and typed as people do", async () => {
    const { action } = await judge(["\uFEFFDefault: Allow\r\n\r\nRULES:\r\n- Tool: Shell\r\n  Action: DENY\r\n"]);
    expect([await action("shell", { command: "ls" }), await action("fetch")]).toEqual(["deny", "allow"]);
  });

  test.for([
    ["defualt: deny", ':1: "defualt" is not known. Did you mean default?'],
    ["\n", "policy.yaml: is empty"],
    ["default:", ":1: default: must be allow, ask or deny"],
    ["default: deny\nDefault: allow", "Default: is given twice"],
    ["rules:\n  tool: read", ":1: rules: must be a list"],
    ["rules:\n  -\n", ":2: rules[0]: must be an object"],
    ["rules:\n  - action: deny", ":2: rules[0].tool"],
    ["rules:\n  - tool: a\n    action: block", ":3: rules[0].action: must be allow, ask or deny"],
    ["rules:\n  - tool: a\n    action: allow\n    path: x", ':4: rules[0]: "path" is not known'],
    ["rules:\n  - tool: a\n    args:\n    action: allow", ":3: rules[0].args"],
    ["rules:\n  - tool: a\n    action: deny\n    action: allow", "unique at line 4"],
    ["rules:\n  - tool: a\n    action: ask\n    endTurn: true", ':4: rules[0].endTurn: needs "action: deny"'],
    ["rules:\n  - tool: read, write\n    action: deny", "must be one name, or a [list]"],
    ["rules: [{ tool: a, args: { path: '' }, action: deny }]", "is empty"],
    ["rules: [{ tool: a, args: { path: '!src' }, action: deny }]", "cannot be negated"],
    ["rules: [{ tool: a, args: { path: “.env” }, action: deny }]", "curly quote"],
    ["rules:\n  - { tool: a, args: { path: **/.env }, action: deny }", "Put quotes around **/.env at line 2"],
    [`rules: [{ tool: "${"{a,b}".repeat(50)}", action: deny }]`, "more than 256 alternatives"],
  ])("is refused for %j", async ([yaml, message]) => {
    await expect(rules(yaml)).rejects.toThrow(message);
  });
});

describe("a session's saved output", () => {
  const FILE = "agent-tools/0b9c1a52-6f0e-4c57-9d0a-3f1e8c7b2a64.txt";
  async function session(layers = []) {
    const { root, policy, scene } = await judge(layers);
    const outputDir = join(root, "data/output/mine");
    const action = async (tool, path) =>
      (
        await policy.beforeTool(
          { tool, args: { path: join(outputDir, path) }, kind: "builtin" },
          { ...scene, outputDir },
        )
      ).action;
    return { root, outputDir, action };
  }

  test.for([
    ["read", FILE, "allow"],
    ["grep", ".", "allow"],
    ["write", FILE, "allow"],
    ["write", "mcp-approvals.json", "deny"],
    ["delete", FILE, "deny"],
    ["ls", "..", "deny"],
    ["read", `../mine2/${FILE}`, "deny"],
    ["write", `../theirs/${FILE}`, "deny"],
  ])("%s of %s: %s", async ([tool, path, expected]) => {
    expect(await (await session()).action(tool, path)).toBe(expected);
  });

  test("is still under the user's rules", async () => {
    const { action } = await session([`rules: [{ tool: read, args: { path: "**/*.txt" }, action: deny }]`]);
    expect([await action("read", FILE), await action("grep", FILE)]).toEqual(["deny", "deny"]);
  });

  test("needs the documented rule under a default of the user's", async () => {
    const [rule] = readFileSync("docs/policy.md", "utf8").match(/^- .*projects.session.*$/m);
    const path = `.cursor/projects/session/${FILE}`;
    expect(await (await session(["default: deny"])).action("read", path)).toBe("deny");
    expect(await (await session([`default: deny\nrules:\n${rule}`])).action("read", path)).toBe("allow");
  });

  test("opens nothing if its folder is made a link", async () => {
    const { root, outputDir, action } = await session();
    mkdirSync(join(root, "data/output"));
    symlinkSync(join(root, "data"), outputDir);
    expect(await action("read", "key")).toBe("deny");
  });
});

test("a grep of a folder is judged by where the links in it lead, and by the links there", async () => {
  const layer = `rules: [{ tool: read, args: { path: "**/*.pem" }, action: deny }]`;
  const { root, workspace, verdict } = await judge([layer], {
    "a/x": "",
    "b/x": "",
    "c/x": "",
    "d/node_modules/x": "",
  });
  tree({ "plain/x": "", "keys/my.pem": "", "hop/x": "" }, root);
  const links = {
    "a/out": "plain",
    "a/back": relative(root, join(workspace, "a")),
    "b/out": "keys",
    "c/out": "hop",
    "d/node_modules/out": "data/key",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(join(root, target), join(workspace, name));
  symlinkSync("loop", join(workspace, "a/loop"));
  symlinkSync(join(root, "data"), join(root, "hop/on"));
  const verdicts = await Promise.all(["a", "b", "c", "d"].map((path) => verdict("grep", { path })));
  expect(verdicts.map(({ action }) => action)).toEqual(["allow", "allow", "deny", "deny"]);
  expect(verdicts[1].leaveOut).toEqual([join(workspace, "b/out/my.pem")]);
});
