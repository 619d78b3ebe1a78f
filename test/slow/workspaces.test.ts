// Borrowed folders, retention and schedules, through the built command, which is stopped and started again.
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { NOTE, toolFile } from "../support/agents.ts";
import { configOf } from "../support/checkouts.ts";
import { caretgate } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { commit, git, startGitServer } from "../support/git-server.ts";
import { restartable } from "../support/restartable.ts";
import { tree } from "../support/tree.ts";

const CAREFUL = { "worker/tools/note.ts": toolFile(NOTE, "needsApproval: true,") };
const worker = (config) => ({ ...CAREFUL, "worker/agent.ts": configOf(config)["agent.ts"] });
const asksWhenTold = async (run) => {
  if (run.shown.includes("Ask") && !run.shown.includes("noted"))
    await run.call([{ name: "note", args: { text: "a" } }]);
  run.text("Done.");
};

test("turns in one borrowed folder take turns in order, across restarts, and a key keeps its folder", async () => {
  const root = tree({ "repo/inner/a": "", "other/a": "", "shared/a": "" });
  symlinkSync("repo", join(root, "link"));
  const config = { workspaceRoots: [root], workspaceDir: join(root, "shared") };
  const { api, restart } = await restartable(asksWhenTold, worker(config));
  const start = (message, folder, more = {}) =>
    api.start("worker", message, { workspace: join(root, folder), ...more });
  const queued = async (turn) => {
    await until(async () => expect((await api.session(turn)).status).toBe("queued"));
    return turn;
  };

  const first = await start("Ask", "repo", { key: "k" });
  const approval = await api.approval(first);
  const dropped = await queued(await start("Go", "repo"));
  const second = await queued(await start("Ask", "link"));
  const third = await queued(await start("Go", "repo/inner"));
  await api.post(`/v1/sessions/${dropped.id}/interrupt`);
  await api.approval(await api.start("worker", "Ask"));
  for (const free of [await start("Go", "other"), await api.start("worker", "Go")])
    expect((await api.settled(free)).outcome).toBe("completed");

  await expect(start("Go", "other", { key: "k" })).rejects.toThrow(
    `409 workspace: the session with this key works in ${root}/repo.`,
  );
  await restart("SIGTERM");
  await restart("SIGKILL");
  await api.decide(approval, "allow");
  const firstEnd = await api.settled(first);
  const secondApproval = await api.approval(second);
  expect(secondApproval.createdAt).toBeGreaterThanOrEqual(firstEnd.at);
  expect((await api.session(third)).status).toBe("queued");
  await api.delete(`/v1/sessions/${second.id}`);
  expect([firstEnd.outcome, (await api.settled(third)).outcome]).toEqual(["completed", "completed"]);
  expect((await start("Go", "link", { key: "k" })).id).toBe(first.id);
});

test("retention deletes what is idle, with its files, and keeps what is at work or borrowed", async () => {
  const root = tree({ "kept.txt": "" });
  const files = { ...worker({ workspaceRoots: [root] }), "keeper/instructions.md": "Keep." };
  const { api, restart, env } = await restartable(asksWhenTold, files);
  const [idle, borrowing, waiting, other] = await Promise.all([
    api.start("worker"),
    api.start("worker", "Go", { workspace: root }),
    api.start("worker", "Ask"),
    api.start("keeper"),
  ]);
  await Promise.all([api.settled(idle), api.settled(borrowing), api.approval(waiting), api.settled(other)]);
  const { workspace } = await api.session(idle);

  tree(
    {
      ...worker({ workspaceRoots: [root], retentionDays: 1e-9 }),
      "keeper/agent.ts": "export default { retentionDays: 1 };",
    },
    env.CARETGATE_AGENTS,
  );
  await restart("SIGTERM");
  await until(() => expect(existsSync(workspace)).toBe(false));
  const { sessions } = await api.get("/v1/sessions");
  expect(sessions.map(({ id }) => id).sort()).toEqual([waiting.id, other.id].sort());
  expect(existsSync(join(root, "kept.txt"))).toBe(true);
});

test("a schedule and `run` name the ref", async () => {
  const server = await startGitServer();
  onTestFinished(() => server.close());
  const repo = server.repository();
  const next = commit(repo.source);
  repo.publish("main:refs/heads/next");
  const schedules = [{ cron: "* * * * * *", message: "Go", key: "nightly", ref: "next" }];
  const { api, env } = await restartable(asksWhenTold, worker({ checkout: { url: repo.url }, schedules }));
  // Another process, which shares the mirror.
  const { stderr } = await caretgate(["run", "worker", "Go", "--ref", "next"], env);
  expect(stderr).toContain(`from ${next.slice(0, 12)}.`);
  await until(async () => {
    const nightly = (await api.get("/v1/sessions")).sessions.find(({ key }) => key === "nightly");
    expect(await api.events(nightly)).toContainEqual(expect.objectContaining({ type: "checkout.ready", commit: next }));
  });
});

test("a push that waits across a restart asks again if its branch has moved", async () => {
  const url = tree({});
  git(url, "init", "-b", "main");
  commit(url);
  const pushesWhenTold = async (run) => {
    if (run.shown.includes("Push it") && !run.shown.includes("Pushed")) await run.call([{ name: "git_push" }]);
    run.text("Done.");
  };
  const { api, restart } = await restartable(pushesWhenTold, worker({ checkout: { url } }));
  const session = await api.start("worker");
  await api.settled(session);
  const { workspace, checkout } = await api.session(session);
  commit(workspace, { a: "shown" });
  const turn = await api.send(session, "Push it");
  const first = await api.approval(session);
  const tip = commit(workspace, { a: "unseen" });
  await restart("SIGKILL");
  await api.decide(first, "allow");
  const second = await api.approval(session);
  expect([second.reason, git(url, "branch")]).toEqual([expect.stringMatching(`asked again.*${tip}`), "* main"]);
  await api.decide(second, "allow");
  await api.settled(turn);
  expect(git(url, "rev-parse", checkout.branch)).toBe(tip);
});
