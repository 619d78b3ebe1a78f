import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ref } from "../../src/agents/checkout/ref.ts";
import { problemWithUrl, remoteOf, withoutSecrets } from "../../src/agents/checkout/remote.ts";
import { repositoryRules } from "../../src/agents/checkout/rules.ts";
import { checkCheckout } from "../../src/agents/definitions/checkout.ts";
import { tree } from "../support/tree.ts";

test("a ref is a name, and never an option, a refspec or an expression", () => {
  const good = ["main", "v1.2.3", "refs/pull/7/head", "3f9a2c1", "fix/é#1", "refs/heads/+x", "user@team"];
  const bad = ["", "-x", "--upload-pack=id", "+main", "a:b", "^main", "refs/*", "main~1", "a..b", "@", "@{-1}", "a b"];
  bad.push("a\nb", "a\0", "a/", "/a", "a//b", "a/.b", "a.lock", "a.", "a\\b", "a?", "a[", "\ud800", "a".repeat(256));
  expect([...good, ...bad].filter((text) => ref.safeParse(text).success)).toEqual(good);
});

describe("a checkout's url", () => {
  test.for([
    ["https://bot:p%2Fw@example.com/a.git", "https://example.com/a.git", { username: "bot", password: "p/w" }],
    ["HTTPS://token@Example.com:443/a", "https://example.com/a", { username: "token", password: "" }],
    ["git@example.com:team/a.git", "git@example.com:team/a.git"],
    ["ssh://git@example.com:2222/a.git", "ssh://git@example.com:2222/a.git"],
    ["../a.git", "/agents/a.git"],
  ] as const)("%s is %s", ([given, url, credentials]) => {
    expect([problemWithUrl(given), remoteOf(given, "/agents/fixer")]).toEqual([undefined, { url, credentials }]);
  });

  test.for([
    "--upload-pack=secret",
    "ext::sh -c secret",
    "ftp://example.com/secret",
    "bot:secret@example.com/a.git",
    "ssh://bot:secret@example.com/a.git",
    "https://bot:secret/x@example.com/a.git",
    "https://secret/x@example.com/a.git",
    "https://bot:secret%@example.com/a.git",
    "https://bot:secret%0Ahost=x@example.com/a.git",
    "https://example.com/a.git?token=secret",
  ])("%s is refused without being quoted", (url) => {
    expect(problemWithUrl(url)).toEqual(expect.not.stringContaining("secret"));
    expect(problemWithUrl(url)).toBeTypeOf("string");
  });

  test("has its secrets, and those of the host's rewritten addresses, kept out of messages", () => {
    const remote = remoteOf("https://t0ken@example.com/a.git", "/");
    expect(withoutSecrets("t0ken: https://a:b@example.com/", remote)).toBe("***: https://example.com/");
  });
});

test("settings that cannot go with a checkout are mistakes", () => {
  const checkout = { url: "/a.git" };
  const check = (config, isSubagent = false) => expect(() => checkCheckout(config, "/agents/a/agent.ts", isSubagent));
  check({ checkout, cwd: "/work", workspaceRoots: ["/repos"] }).not.toThrow();
  check({ checkout, cwd: "/repos/work", workspaceRoots: ["/repos"] }).toThrow("cwd: holds the checkout's mirror");
  check({ checkout, workspaceDir: "/work" }).toThrow("cannot go with workspaceDir");
  check({ checkout, retentionDays: 1 }, true).toThrow(/checkout: a subagent.*\n.*retentionDays: a subagent/);
  check({ schedules: [{ ref: "main" }] }).toThrow("a ref needs a checkout");
});

describe("a repository's rules", () => {
  const rulesOf = (folder) => repositoryRules(folder, async (path) => !path.endsWith(".env"));

  test("say when each applies, and those that always do come first", async () => {
    const folder = tree({
      "AGENTS.md": "Use tabs.\n",
      ".cursor/rules/a.mdc": "---\ndescription: Styles\nglobs: *.css,*.scss\nalwaysApply: false\n---\nNo ids.",
      ".cursor/rules/b.mdc": "---\ndescription:\nglobs: []\n---\nOn request.",
      ".cursor/rules/deep/c.mdc": "---\nglobs:\n  - x\nalwaysApply: true\n---\nBe kind.",
      ".cursor/rules/empty.md": "\n",
      ".cursor/rules/notes.txt": "Not a rule.",
    });
    expect((await rulesOf(folder)).split("\n\n## ").slice(1)).toEqual([
      "AGENTS.md\n\nUse tabs.",
      ".cursor/rules/deep/c.mdc\n\nBe kind.",
      ".cursor/rules/a.mdc\n\nApplies only to files that match *.css,*.scss, or where this is relevant: Styles\n\nNo ids.",
      ".cursor/rules/b.mdc\n\nApplies only when a message names it\n\nOn request.",
    ]);
    expect(await rulesOf(tree({}))).toBeUndefined();
  });

  test("read the same however they were saved", async () => {
    const text = "\r\n---\r\nalwaysApply: True\r\n---\r\n\r\nCafé.\r\nTea.\r\n";
    for (const saved of [`\ufeff${text}`, Buffer.from(`\ufeff${text}`, "utf16le"), Buffer.from(text, "latin1")]) {
      const folder = tree({ ".cursor/rules/A.MDC": saved, "agents.md": "Hello." });
      expect(await rulesOf(folder)).toMatch(/## agents.md\n\nHello.\n\n## .cursor.rules.A.MDC\n\nCafé.\nTea.$/);
    }
  });

  test("follow a link only within the workspace, to what the agent may read", async () => {
    const outside = tree({ "rules/a.md": "MARKER" });
    const [folder, linked] = [tree({ "CLAUDE.md": "Shared.", ".env": "MARKER", ".cursor/rules/x": "" }), tree({})];
    symlinkSync("CLAUDE.md", join(folder, "AGENTS.md"));
    const links = { "env.md": "../../.env", "out.md": `${outside}/rules/a.md`, out: outside, loop: "." };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, ".cursor/rules", name));
    expect(await rulesOf(folder)).toMatch(/\n\n## AGENTS.md\n\nShared.$/);
    symlinkSync(outside, join(linked, ".cursor"));
    symlinkSync(`${outside}/rules/a.md`, join(linked, "AGENTS.md"));
    expect(await rulesOf(linked)).toBeUndefined();
  });

  test("are cut at their limit, with a note", async () => {
    const rules = await rulesOf(tree({ "AGENTS.md": "日".repeat(500_000), ".cursor/rules/a.md": "More." }));
    expect(rules.match(/日/g)).toHaveLength(60_000);
    expect(rules).toMatch(/日\n\n\[There is no room.*\n\n## .cursor.rules.a.md\n\n\[There is no room/);
  });
});
