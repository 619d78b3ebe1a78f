// Checkouts from a real Git server on loopback. The tests play the agent's part in the workspace.
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { configOf, useCheckouts } from "../support/checkouts.ts";
import { commit, git, PASSWORD, startGitServer } from "../support/git-server.ts";
import { tree } from "../support/tree.ts";

const { api, agent, sim, server, dir, dataDir, open, checkOut, diff, push } = await useCheckouts();
const headOf = ({ workspace }) => git(workspace, "rev-parse", "HEAD");
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
const failureOf = async (turn) => (await api.settled(await turn)).error?.message;

function withHostConfig(config) {
  const file = join(tree({ config }), "config");
  vi.stubEnv("GIT_CONFIG_GLOBAL", file);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe("a checkout", () => {
  test("gives sessions that start at once a clone and a branch each, from one download", async () => {
    const repo = server.repository();
    const name = agent(configOf({ checkout: { url: repo.url } }));
    const mirrors = () => readdirSync(join(dataDir, "workspaces/.repositories")).filter((one) => /^mirror/.test(one));
    const sessions = await Promise.all([open(name), open(name), open(name), open(name)]);
    expect(mirrors()).toHaveLength(1);
    for (const session of sessions) {
      const { id, workspace } = session;
      expect(git(workspace, "status", "--short", "--branch")).toBe(`## caretgate/${id}`);
      expect(git(workspace, "rev-parse", "HEAD", "origin/main")).toBe(`${repo.start}\n${repo.start}`);
      expect((await api.session(session)).checkout).toEqual({ url: repo.plainUrl, branch: `caretgate/${id}` });
      expect(await api.event(session, "checkout.ready")).toMatchObject({ commit: repo.start });
      // A hard link would let the agent change the mirror.
      expect(filesIn(workspace).filter((file) => statSync(file).nlink > 1)).toEqual([]);
    }
    expect(sim.runs[0].shown).toMatch(/Your branch is caretgate\/ses_/);

    // As a Git that was killed would leave it.
    writeFileSync(join(dataDir, "workspaces/.repositories", mirrors()[0], "refs/heads/main.lock"), "");
    const next = commit(repo.source, { "new.txt": "new" });
    repo.publish("main");
    expect(headOf(await open(name))).toBe(next);
    await api.settled(await api.send(sessions[0], "Again"));
    expect(headOf(sessions[0])).toBe(repo.start);

    await api.delete(`/v1/sessions/${sessions[0].id}`);
    expect(filesIn(dataDir).filter((file) => file.includes(sessions[0].id))).toEqual([]);
  });

  test("starts at the ref of the request, or else the agent's", async () => {
    const repo = server.repository();
    const [branch, tag, pull, odd] = [1, 2, 3, 4].map((number) => commit(repo.source, {}, `${number}`));
    git(repo.source, "tag", "-a", "-m", "One", "v1", tag);
    const oddName = "fix/é$(id);'x'";
    repo.publish(`${branch}:refs/heads/next`, `${tag}:refs/tags/next`, "v1", `${tag}:refs/heads/${branch}`);
    repo.publish(`${pull}:refs/pull/7/head`, `${odd}:refs/heads/${oddName}`);
    const name = agent(configOf({ checkout: { url: repo.url, ref: "next" } }));
    const refs = [undefined, "v1", "refs/pull/7/head", branch, tag.slice(0, 9), oddName, "HEAD"];
    const heads = await Promise.all(refs.map(async (ref) => headOf(await open(name, { ref }))));
    expect(heads).toEqual([branch, tag, pull, branch, tag, odd, repo.start]);

    expect(await failureOf(api.start(name, "Go", { ref: "nope" }))).toMatch(
      /check out nope .*couldn't find remote ref/,
    );
    await expect(api.start(name, "Go", { ref: "--upload-pack=id" })).rejects.toThrow("400 ref: must be a branch");
    await expect(api.start("plain", "Go", { ref: "main" })).rejects.toThrow("400 ref: the agent plain has no checkout");

    const keyed = await open(name, { key: "pr", ref: "v1" });
    await expect(api.start(name, "Go", { key: "pr", ref: "main" })).rejects.toThrow(/409 ref: .* started at v1/);
    for (const ref of ["v1", undefined]) expect((await open(name, { key: "pr", ref })).id).toBe(keyed.id);
  });

  test("runs its setup once, and tries again from a new clone after a failure", async () => {
    const repo = server.repository({ "setup.sh": "touch half; echo Installing; echo No lockfile >&2; exit 3" });
    const first = await api.start(
      agent(configOf({ checkout: { url: repo.url, setup: "sh setup.sh" }, sandbox: {} })),
      "First",
    );
    expect(await failureOf(first)).toBe("The checkout's setup failed with exit status 3.\nInstalling\nNo lockfile");
    expect(sim.runs).toEqual([]);
    await expect(diff(first)).rejects.toThrow("409 The session's checkout is not ready");

    commit(repo.source, {
      "setup.sh": `echo ran >> count; ls ${dataDir}/workspaces/.repositories 2>/dev/null; echo Done`,
    });
    repo.publish("main");
    const second = await api.send(first, "Second");
    expect(await api.event(second, "checkout.ready")).toMatchObject({ setupOutput: "Done" });
    expect(await failureOf(second)).toBeUndefined();
    await api.settled(await api.send(first, "Third"));
    const { workspace } = await api.session(first);
    expect([readFileSync(join(workspace, "count"), "utf8"), existsSync(join(workspace, "half"))]).toEqual([
      "ran\n",
      false,
    ]);
    expect(sim.runs[0].shown).toMatch(/First.*Second/s);
  });

  test("is ended by an interrupt or its time limit, and then holds up no other", async () => {
    const { url } = server.repository();
    const name = agent(configOf({ checkout: { url } }));
    const stalled = Promise.withResolvers<void>();
    server.hooks.intercept = async () => stalled.resolve() ?? true;
    const stuck = await api.start(name);
    await stalled.promise;
    server.hooks.intercept = async () => false;
    const hasty = agent(configOf({ checkout: { url }, limits: { toolTimeoutMs: 50 } }));
    expect(await failureOf(api.start(hasty))).toMatch(/^Cloning .* took more than 0.05 s/);
    const next = await api.start(name);
    await api.post(`/v1/sessions/${stuck.id}/interrupt`);
    expect((await api.settled(next)).outcome).toBe("completed");
    expect((await api.settled(await api.send(stuck, "Again"))).outcome).toBe("completed");
  });

  test("has the agent's files beside the repository's, and none is written through a link", async () => {
    const [repo, outside] = [server.repository(), tree({})];
    symlinkSync(outside, join(repo.source, "notes"));
    commit(repo.source);
    repo.publish("main");
    const session = await checkOut(repo, { "files/a [1].md": "a", "files/notes/b.md": "b", "files/README.md": "c" });
    expect(readFileSync(join(session.workspace, "a [1].md"), "utf8")).toBe("a");
    expect([git(session.workspace, "status", "--short"), String(await diff(session))]).toEqual(["", ""]);
    expect(readdirSync(outside)).toEqual([]);
  });

  test("can come from a path, in SHA-256, and does not follow its agent to another repository", async () => {
    const repo = server.repository({}, "--object-format=sha256");
    const session = await checkOut({ url: repo.bare });
    const tip = commit(session.workspace, { "a.txt": "a\n" });
    expect(await (await push(session)).result()).toMatchObject({ isError: false });
    expect(git(repo.bare, "rev-parse", session.branch)).toBe(tip);

    const { agent: name } = await api.session(session);
    tree(configOf({ checkout: { url: server.repository().url } }), join(dir, name));
    expect(await failureOf(api.send(session, "Go on"))).toMatch(/no longer checks out/);
    expect(String(await diff(session))).toContain("+a\n");
  });

  test("tells a server that is down from a repository with nothing to check out", async () => {
    const repo = server.repository();
    git(repo.bare, "update-ref", "-d", "refs/heads/main");
    const name = agent(configOf({ checkout: { url: repo.url } }));
    const errorOf = async () => (await api.settled(await api.start(name))).error;
    expect(await errorOf()).toMatchObject({
      code: "conflict",
      message: expect.stringMatching(/^Cannot check out the default branch/),
    });
    server.hooks.intercept = async (_, response) => response.writeHead(503).end();
    expect(await errorOf()).toMatchObject({ code: "unavailable" });
  });
});

test("the repository's rules reach the agent and its subagents as they are at each turn, unless turned off", async () => {
  const { url } = server.repository({ "AGENTS.md": "Use tabs.", ".env": "MARKER" });
  sim.script = async (run) => {
    if (run.tools.some(({ name }) => name === "helper")) await run.call([{ name: "helper", args: { task: "Help" } }]);
    run.text("Done.");
  };
  const policy = "rules: [{ tool: read, args: { path: .env }, action: ask }]";
  const session = await checkOut({ url }, { "subagents/helper/instructions.md": "Help.", "policy.yaml": policy });
  expect(sim.runs.map(({ shown }) => shown.includes("Use tabs."))).toEqual([true, true]);

  tree({ ".cursor/rules/a.mdc": "Use spaces." }, session.workspace);
  symlinkSync("../../.env", join(session.workspace, ".cursor/rules/env.md"));
  await api.settled(await api.send(session, "Again"));
  expect(sim.runs[2].shown).toContain("Use spaces.");
  expect(sim.runs[2].shown).not.toContain("MARKER");

  await open(agent(configOf({ checkout: { url }, repositoryRules: false })));
  expect(sim.runs.at(-1).shown).not.toContain("Use tabs.");
});

describe("credentials", () => {
  test("are in no file, event or prompt, and the host's helpers do not store them", async () => {
    const stored = join(tree({}), "stored");
    withHostConfig(`[credential]\nhelper = store --file ${stored}`);
    const repo = server.repository();
    const session = await checkOut(repo);
    commit(session.workspace);
    expect(await (await push(session)).result()).toMatchObject({ isError: false });
    const texts = [
      ...filesIn(dataDir).map((file) => readFileSync(file, "latin1")),
      ...sim.runs.map(({ shown }) => shown),
    ];
    expect(texts.filter((text) => text.includes("s3cret"))).toEqual([]);
    expect(git(session.workspace, "remote", "get-url", "origin")).toBe(repo.plainUrl);
    expect(existsSync(stored)).toBe(false);
  });

  test("are checked though the mirror is there, and kept out of what a server says", async () => {
    const repo = server.repository();
    await checkOut(repo);
    const failure = (url) => failureOf(api.start(agent(configOf({ checkout: { url } }))));
    expect(await failure(repo.url.replace("s3cret", "wrong"))).toMatch(
      /^Cannot fetch http:..127.*Authentication failed/,
    );
    expect(await failure(repo.plainUrl)).toMatch(/could not read Username/);

    server.hooks.intercept = async ({ headers: { authorization } }, response) =>
      authorization &&
      response.writeHead(403, { "content-type": "text/plain" }).end(`No ${PASSWORD}, ${authorization}`);
    expect(await failure(repo.url)).toContain("No ***, Basic ***");
  });

  test("do not follow a redirect to another server", async () => {
    const other = await startGitServer();
    onTestFinished(() => other.close());
    const seen = [];
    other.hooks.intercept = async ({ headers }) => seen.push(headers.authorization) < 0;
    server.hooks.intercept = async ({ url }, response) =>
      response.writeHead(302, { location: `http://${other.host}${url}` }).end();
    const name = agent(configOf({ checkout: { url: server.repository().url } }));
    expect(await failureOf(api.start(name))).toMatch(/could not read Username/);
    expect(new Set(seen)).toEqual(new Set([undefined]));
  });

  test("can be the host's own, whose other settings do not widen a push", async () => {
    const repo = server.repository();
    const stored = join(tree({ stored: `${new URL("/", repo.url).href.slice(0, -1)}\n` }), "stored");
    withHostConfig(`[credential]\nhelper = store --file ${stored}\n[push]\nfollowTags = true\n[core]\nautocrlf = true`);
    git(repo.source, "tag", "-a", "-m", "One", "v1");
    repo.publish("v1");
    await checkOut({ url: repo.plainUrl.replace("//", "//bot@") });
    const session = await checkOut({ url: repo.plainUrl });
    git(repo.bare, "tag", "--delete", "v1");
    commit(session.workspace);
    expect(await (await push(session)).result()).toMatchObject({ isError: false });
    expect(repo.refs()).toEqual([`refs/heads/${session.branch}`, "refs/heads/main"]);
    expect(readFileSync(join(session.workspace, "README.md"), "utf8")).toBe("Hello\n");
  });
});

describe("git_push", () => {
  test("asks by default, and pushes the session's branch alone, as it was when it asked", async () => {
    const repo = server.repository();
    const session = await checkOut(repo, { "policy.yaml": "rules: []" });
    const { workspace, branch } = session;
    expect((await (await push(session)).result()).output).toMatch(/nothing to push/);
    commit(workspace, { "a.txt": "a" });
    expect((await (await push(session, { branch: "main" })).result()).output).toMatch(/not valid.*branch/);

    const denied = await push(session);
    await api.decide(await api.approval(session), "deny");
    expect(await denied.result()).toMatchObject({ isError: true });
    const moved = await push(session);
    const approval = await api.approval(session);
    const tip = commit(workspace, { "b.txt": "b" });
    await api.decide(approval, "allow");
    expect((await moved.result()).output).toMatch(/moved while this call waited/);
    expect(repo.refs()).toEqual(["refs/heads/main"]);

    git(workspace, "tag", "-a", "-m", "One", "v1");
    git(workspace, "switch", "main");
    commit(workspace, { "c.txt": "c" });
    git(workspace, "gc");
    const allowed = await push(session);
    const asked = await api.approval(session);
    expect(asked.reason).toBe(`The call pushes the commit ${tip} to the branch ${branch} of ${repo.plainUrl}.`);
    await api.decide(asked, "allow");
    expect((await allowed.result()).output).toBe(`Pushed ${tip} to the branch ${branch} of ${repo.plainUrl}.`);
    expect(repo.refs()).toEqual([`refs/heads/${branch}`, "refs/heads/main"]);
    expect(git(repo.bare, "rev-parse", branch, "main")).toBe(`${tip}\n${repo.start}`);
  });

  test("can be denied by a rule on its argument", async () => {
    const rules = "rules: [{ tool: git_push, args: { force: true }, action: deny, reason: Never. }]";
    const session = await checkOut(server.repository(), { "policy.yaml": rules });
    commit(session.workspace);
    expect((await (await push(session, { force: true })).result()).output).toContain("Never.");
  });

  test("replaces its own commits when forced, and never someone else's", async () => {
    const repo = server.repository();
    const session = await checkOut(repo);
    const { workspace, branch } = session;
    const said = async (args = {}) => (await (await push(session, args)).result()).output;
    commit(workspace, { "a.txt": "a" });
    expect(await said({ force: true })).toMatch(/^Pushed/);
    git(workspace, "commit", "--amend", "-m", "Better");
    expect(await said()).toMatch(/set force/);
    expect(await said({ force: true })).toContain(`Pushed ${headOf(session)}`);

    const theirs = commit(repo.source, { "theirs.txt": "theirs" });
    repo.publish(`main:refs/heads/${branch}`);
    commit(workspace, { "b.txt": "b" });
    for (const force of [false, true]) expect(await said({ force })).toMatch(/someone else has changed it/);
    expect(git(repo.bare, "rev-parse", branch)).toBe(theirs);
  });
});
