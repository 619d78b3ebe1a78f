// A session's diff, and what an agent's .git can and cannot make the host do. The tests play the agent's part.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { useCheckouts } from "../support/checkouts.ts";
import { commit, git } from "../support/git-server.ts";
import { tree } from "../support/tree.ts";

const { api, server, checkOut, diff, push } = await useCheckouts();
const namesIn = (patch) => Array.from(String(patch).matchAll(/^diff --git .* "?b\/(.*?)"?$/gm), ([, name]) => name);

describe("the diff", () => {
  test("turns the start into the workspace, whatever is committed", async () => {
    const lines = "one\ntwo\nthree\nfour\n";
    const repo = server.repository({
      ".gitignore": "*.log\n",
      ".gitattributes": "*.bat text eol=crlf\n",
      "run.bat": "one\ntwo\n",
      "moved.txt": lines,
      "same-size.txt": "aaaa\n",
      "latin.txt": Buffer.from("caf\xe9\n", "latin1"),
      "deleted.txt": "gone\n",
      "run.sh": "true\n",
      "was-file": "file\n",
      "was-folder/a": "a\n",
    });
    const session = await checkOut(repo);
    const { workspace } = session;
    const at = (name) => join(workspace, name);
    for (const query of ["", "?committed=true"]) expect(await diff(session, query)).toHaveLength(0);

    tree({ "forced.log": "forced\n" }, workspace);
    git(workspace, "add", "--force", "forced.log");
    git(workspace, "mv", "moved.txt", "renamed.txt");
    commit(workspace, { "committed.txt": "committed\n" });
    for (const name of ["deleted.txt", "was-file", "was-folder"]) fs.rmSync(at(name), { recursive: true });
    tree(
      {
        "run.bat": "one\r\ntwo\r\nthree\r\n",
        "same-size.txt": "bbbb\n",
        "latin.txt": Buffer.from("th\xe9\n", "latin1"),
        "image.png": Buffer.concat([Buffer.alloc(1), randomBytes(500)]),
        'new/-odd "é"\n*.txt': "no line end",
        ":(exclude)x": "",
        "was-file/a": "inside\n",
        "was-folder": "flat\n",
        "ignored.log": "ignored\n",
      },
      workspace,
    );
    fs.writeFileSync(Buffer.concat([Buffer.from(at("byte-")), Buffer.of(0xff)]), "byte\n");
    fs.symlinkSync("README.md", at("link"));
    fs.chmodSync(at("run.sh"), 0o755);
    const status = git(workspace, "status", "--short");

    const patch = await diff(session);
    expect(git(workspace, "status", "--short")).toBe(status);
    expect(String(patch)).toMatch(/rename from moved.txt.*\n two\n\+three\n/s);
    git(repo.source, "apply", "--index", join(tree({ patch }), "patch"));
    git(workspace, "add", "--all");
    expect(git(repo.source, "write-tree")).toBe(git(workspace, "write-tree"));

    expect(namesIn(await diff(session, "?committed=true"))).toEqual(["committed.txt", "forced.log", "renamed.txt"]);
    await expect(diff(session, "?committed=perhaps")).rejects.toThrow("400 committed");
    const { headers } = await api.request("GET", `/v1/sessions/${session.id}/diff`);
    expect(headers.get("content-type")).toBe("text/x-diff; charset=utf-8");
  });

  test("keeps a submodule where the agent's index has it", async () => {
    const repo = server.repository();
    const point = (dir, digit) => git(dir, "update-index", "--add", "--cacheinfo", `160000,${digit.repeat(40)},lib`);
    point(repo.source, "1");
    git(repo.source, "commit", "-m", "Add a submodule");
    repo.publish("main");
    const session = await checkOut(repo);
    expect(await diff(session)).toHaveLength(0);
    point(session.workspace, "2");
    expect(String(await diff(session))).toMatch(/^-Subproject commit 1+\n\+Subproject commit 2+$/m);
  });

  test("is refused past its limits, with the cause", async () => {
    const session = await checkOut(server.repository());
    const big = join(session.workspace, "big.txt");
    fs.writeFileSync(big, "a line of text\n".repeat(700_000));
    await expect(diff(session)).rejects.toThrow("413 The diff is over the limit of 10 MB");
    fs.truncateSync(big, 2 ** 36);
    await expect(diff(session)).rejects.toThrow(/413 .* 200 MB at "big.txt"/);
    fs.rmSync(big);
    tree(Object.fromEntries(Array.from({ length: 10_001 }, (_, index) => [`out/${index}`, ""])), session.workspace);
    await expect(diff(session)).rejects.toThrow(/413 More than 10,000 files .* "out\//);
    tree({ ".gitignore": "out\n" }, session.workspace);
    expect(namesIn(await diff(session))).toEqual([".gitignore"]);
  });
});

describe("the agent's .git", () => {
  test("runs nothing on the host, hides no text and does not steer the push", async () => {
    const [repo, other] = [server.repository(), server.repository()];
    const session = await checkOut(repo);
    const { workspace, branch } = session;
    const marker = join(tree({}), "marker");
    const nested = tree({ "a.txt": "a\n" }, join(workspace, "nested"));
    git(nested, "init");
    commit(nested);
    const tip = commit(workspace, {
      ".gitattributes": "* filter=trap diff=trap\n*.md -diff\n",
      "README.md": "Changed\n",
    });
    git(workspace, "replace", tip, repo.start);

    const trap = join(tree({ trap: `#!/bin/sh\ntouch ${marker}\n` }), "trap");
    fs.chmodSync(trap, 0o755);
    for (const dir of [nested, workspace]) {
      for (const hook of ["pre-push", "post-index-change", "reference-transaction"])
        fs.symlinkSync(trap, join(dir, ".git/hooks", hook));
      const commands = [
        "filter.trap.clean",
        "diff.trap.textconv",
        "diff.external",
        "credential.helper",
        "core.fsmonitor",
      ];
      for (const key of commands) git(dir, "config", key, trap);
      git(dir, "config", `url.${other.bare}.insteadOf`, repo.plainUrl);
      git(dir, "config", "remote.origin.push", "+HEAD:refs/heads/main");
      tree({ "a.txt": "uncommitted\n", ".git/info/exclude": "*\n" }, dir);
    }

    fs.copyFileSync(trap, join(workspace, "git"));
    vi.stubEnv("PATH", `.:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());

    expect(String(await diff(session))).toMatch(/\+Changed\n.*\+uncommitted\n/s);
    expect(String(await diff(session, "?committed=true"))).toContain("+Changed\n");
    expect(await (await push(session)).result()).toMatchObject({ isError: false });
    expect(git(repo.bare, "rev-parse", branch, "main")).toBe(`${tip}\n${repo.start}`);
    expect(other.refs()).toEqual(["refs/heads/main"]);
    expect(fs.existsSync(marker)).toBe(false);
    // The trap was set.
    fs.rmSync(join(workspace, "git"));
    git(workspace, "status");
    expect(fs.existsSync(marker)).toBe(true);
  });

  const replace = (path, target) => {
    fs.rmSync(path, { recursive: true, force: true });
    fs.symlinkSync(target, path);
  };
  test.for<[string, (own: string, theirs: string) => void]>([
    ["alternates", (own, theirs) => tree({ "objects/info/alternates": `${theirs}/objects\n` }, own)],
    ["a linked object folder", (own, theirs) => replace(`${own}/objects`, `${theirs}/objects`)],
    [
      "linked object files",
      (own, theirs) => {
        for (const name of fs.globSync("objects/??/*", { cwd: theirs }))
          replace(join(tree({ [`${name}.tmp`]: "" }, own), name), join(theirs, name));
      },
    ],
    ["a commondir", (own, theirs) => tree({ commondir: `${theirs}\n` }, own)],
    ["being a link", replace],
    [
      "being a gitdir file",
      (own, theirs) => {
        fs.rmSync(own, { recursive: true });
        fs.writeFileSync(own, `gitdir: ${theirs}\n`);
      },
    ],
  ])("cannot bring in another repository by %s", async ([, lead]) => {
    const [repo, other] = [server.repository(), server.repository({ "secret.txt": "MARKER\n" })];
    const session = await checkOut(repo);
    const { workspace, branch } = session;
    for (const dir of [workspace, other.source]) tree({ [`.git/refs/heads/${branch}`]: `${other.start}\n` }, dir);
    lead(join(workspace, ".git"), join(other.source, ".git"));
    // Git itself is led there.
    expect(git(workspace, "show", `${branch}:secret.txt`)).toBe("MARKER");

    expect(await (await push(session)).result()).toMatchObject({ isError: true });
    expect(repo.refs()).toEqual(["refs/heads/main"]);
    await expect(diff(session, "?committed=true")).rejects.toThrow(/^409/);
    expect(await diff(session)).toHaveLength(0);
  });

  test("cannot have a file outside read through a link or the index, or a pipe hold the diff up", async () => {
    const session = await checkOut(server.repository({ "docs/secret.txt": "public\n", pipe: "file\n" }));
    const { workspace } = session;
    const outside = tree({ "secret.txt": "MARKER\n", "other.txt": "MARKER\n" });
    fs.symlinkSync("MARKER", join(outside, "link"));
    tree({ "docs/other.txt": "", "docs/link": "", "xx/beside.txt": "" }, workspace);
    git(workspace, "add", "--all");
    const index = join(workspace, ".git/index");
    fs.writeFileSync(index, fs.readFileSync(index, "latin1").replace("xx/beside", "../beside"), "latin1");
    tree({ "../beside.txt": "MARKER\n" }, workspace);
    replace(join(workspace, "docs"), outside);
    replace(join(workspace, "README.md"), join(outside, "secret.txt"));
    fs.rmSync(join(workspace, "pipe"));
    execFileSync("mkfifo", [join(workspace, "pipe")]);

    const patch = String(await diff(session));
    expect([...new Set(namesIn(patch))]).toEqual(["README.md", "docs", "docs/secret.txt", "pipe", "xx/beside.txt"]);
    expect(patch).not.toContain("MARKER");
  });
});
