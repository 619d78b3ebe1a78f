// Hosted agents' commands and tools, through the real SDK and the real bubblewrap.
import { existsSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { useAgents } from "../support/agents.ts";
import { markerServer, runningWith, sleeper } from "../support/markers.ts";
import { tree } from "../support/tree.ts";

const { sim, api, agent, dir, dataDir } = await useAgents();
const PATIENTLY = { timeout: 20_000 };
const sh = (command) => ["shellStream", { command }];
const config = (settings) => `export default ${JSON.stringify(settings)};`;
const agentWith = (settings, files = {}) =>
  agent({ "agent.mjs": config(settings), "policy.yaml": "default: allow", ...files });

/** Plays the calls as one turn, of a new session or a given one. `said` is what the model was told of each. */
async function play(target, calls) {
  const said = [];
  sim.script = async (run) => {
    for (const call of calls) said.push((await (Array.isArray(call) ? run.builtin(...call) : call(run))).text);
    await run.text("Done.");
  };
  const turn = await (typeof target === "string" ? api.start(target) : api.send(target, "More"));
  const { error } = await api.settled(turn);
  expect(error).toBeUndefined();
  return { ...turn, said, workspace: (await api.session(turn)).workspace };
}

describe("in a sandbox", () => {
  test("neither commands nor file tools reach what is outside its bounds", async () => {
    const marker = { marker: "MARKER" };
    const [readable, writable, elsewhere] = [tree({ a: "shown" }), tree({}), tree(marker)].map((path) =>
      realpathSync(path),
    );
    const other = await play(agentWith({}), [
      sh("echo MARKER | tee marker ~/marker $TMPDIR/marker >/dev/null; echo $HOME $TMPDIR"),
    ]);
    const hidden = [
      elsewhere,
      tree(marker, dataDir),
      tree(marker, join(dir, "_notes")),
      tree(marker, homedir()),
      other.workspace,
      ...other.said[0].trim().split(" "),
    ];
    const files = hidden.map((folder) => join(folder, "marker"));
    expect(files.map((file) => readFileSync(file, "utf8").trim())).toEqual(files.map(() => "MARKER"));

    const { said } = await play(agentWith({ sandbox: { read: [readable], write: [writable] } }), [
      sh(`cat ${files.join(" ")} 2>/dev/null; cat ${readable}/a; echo b > ${writable}/b`),
      sh(
        `touch ${readable}/new; git init -q; git status --porcelain --ignored; ln -s ${elsewhere} link; ln -s ${readable} ok`,
      ),
      ["read", { path: `${readable}/a` }],
      ["write", { path: `${writable}/c`, text: "c" }],
      ["write", { path: `${readable}/new`, text: "x" }],
      ["grep", { pattern: "MARKER|shown" }],
      ["write", { path: "link/new", text: "x" }],
      ["delete", { path: files[0] }],
      ["ls", { path: elsewhere }],
      ...[...files, "link/marker"].map((path) => ["read", { path }]),
    ]);
    const [commands, touch, read, , readOnly, grep, ...refusals] = said;
    expect([commands, read]).toEqual(["shown", "shown"]);
    expect(touch).toMatch(/^touch: .*Read-only file system\n$/);
    expect(readOnly).toContain("read-only in the sandbox");
    expect(grep).toBe("./ok/a:1:shown");
    expect(refusals).toEqual(refusals.map(() => expect.stringContaining("outside the sandbox")));
    const made = [`${writable}/b`, `${writable}/c`, files[0], `${readable}/new`, `${elsewhere}/new`];
    expect(made.map(existsSync)).toEqual([true, true, true, false, false]);
  });

  test("a search of a workspace that holds the agent's folder leaves that out", async () => {
    const workspaceDir = tree({ a: "shown", "ci/bot/instructions.md": "MARKER" });
    tree({ "agent.mjs": config({ sandbox: {}, workspaceDir }) }, join(workspaceDir, "ci/bot"));
    symlinkSync(join(workspaceDir, "ci/bot"), join(dir, "linked"));
    symlinkSync("ci", join(workspaceDir, "alias"));
    const { said } = await play("linked", [["grep", { pattern: "MARKER|shown" }]]);
    expect(said).toEqual(["./a:1:shown"]);
  });

  test("the fetch tool reaches only the listed hosts, even by a redirect", async () => {
    const outside = await markerServer();
    const listed = await markerServer({ "/away": outside.url });
    const fetches = [listed.url, outside.url, `${listed.url}away`].map((url) => ["fetch", { url }]);
    const { said } = await play(agentWith({ sandbox: { network: [listed.host] } }), fetches);
    expect(said).toEqual([
      "MARKER",
      expect.stringContaining(`${outside.host} is not in the sandbox's network list`),
      expect.stringContaining(`This redirects to ${outside.url}`),
    ]);
    expect(outside.requests).toEqual([]);
  });

  test("a subagent keeps to its own, narrower bounds", async () => {
    const folder = realpathSync(tree({ a: "shown" }));
    const name = agentWith(
      { sandbox: { read: [folder] }, env: { A: "parent", B: "parent" } },
      {
        "subagents/helper/instructions.md": "Help.",
        "subagents/helper/agent.mjs": config({ sandbox: { read: [] }, env: { B: "own" } }),
      },
    );
    const look = async (run) => [
      (await run.builtin(...sh(`echo $A $B; cat ${folder}/a 2>/dev/null`))).text,
      (await run.builtin("read", { path: `${folder}/a` })).text,
    ];
    let inner = [];
    const delegate = (run) => {
      sim.script = async (child) => {
        inner = await look(child);
        await child.text("Looked.");
      };
      return run.startCall({ name: "helper", args: { task: "Look" } });
    };
    const { said } = await play(name, [delegate, async (run) => ({ text: await look(run) })]);
    expect(inner).toEqual(["parent own\n", expect.stringContaining("outside the sandbox")]);
    expect(said[1]).toEqual(["parent parent\nshown", "shown"]);
  });

  test("a host without bubblewrap fails the turn before the model is asked", async () => {
    vi.stubEnv("PATH", tree({ bash: "" }));
    const turn = await api.start(agentWith({ sandbox: {} }));
    const { error } = await api.settled(turn).finally(() => vi.unstubAllEnvs());
    expect(error.message).toMatch(/this host cannot provide one.*apt install bubblewrap/);
    expect(sim.runs).toEqual([]);
  });
});

describe.each([
  ["no sandbox", false],
  ["a sandbox", {}],
  ["Cursor's sandbox", true],
])("with %s", (_, sandbox) => {
  test("a session has its own folders, the gateway's PATH, the agent's variables and a git identity", async () => {
    const workspaceDir = tree({});
    const name = agentWith({ sandbox, workspaceDir, env: { GREETING: "it's $here" } });
    const show = sh('printf "%s\\n" "$HOME" "$TMPDIR" "$PATH" "$GREETING$LEFT" "$(ls $TMPDIR)"; env | grep -c -e -key');
    const first = await play(name, [
      show,
      sh(
        "export LEFT=behind; touch $TMPDIR/left; mkdir -p r && cd r && git init -q && git commit -q --allow-empty -m One; git log --format='%an <%ae>'",
      ),
      ["write", { path: "~/note", text: "mine" }],
      sh("cat ~/note"),
    ]);
    const second = await play(name, [show, ["read", { path: join(dataDir, "homes", first.id, "note") }]]);
    const [one, two] = [first, second].map(({ said }) => said[0].split("\n"));
    expect([one[0], two[0]]).toEqual([first, second].map(({ id }) => join(realpathSync(dataDir), "homes", id)));
    expect(two[1]).not.toBe(one[1]);
    expect(two.slice(2)).toEqual([process.env.PATH, "it's $here", "", "0", ""]);
    expect([first.said[1], first.said[3]]).toEqual(["Caretgate <caretgate@localhost>\n", "mine"]);
    expect(second.said[1]).toContain("denied");
  });

  test("deleting a session ends what it left running, and removes its folders", async () => {
    const [grouped, daemon] = [sleeper(), sleeper()];
    const turn = await play(agentWith({ sandbox }), [
      sh(`${grouped} >/dev/null 2>&1 & setsid -f ${daemon} >/dev/null 2>&1; echo $HOME $TMPDIR`),
    ]);
    const folders = turn.said[0].trim().split(" ");
    expect(folders.map(existsSync)).toEqual([true, true]);
    await vi.waitFor(() => expect([grouped, daemon].map(runningWith)).toEqual([1, 1]), PATIENTLY);
    await api.delete(`/v1/sessions/${turn.id}`);
    await vi.waitFor(() => expect([grouped, daemon].map(runningWith)).toEqual([0, 0]), PATIENTLY);
    expect(folders.map(existsSync)).toEqual([false, false]);
  });
});

test("a background process ends once its session has been idle, and HOME stays", async () => {
  const command = sleeper();
  const stillRuns = async () => ({ text: await vi.waitFor(() => expect(runningWith(command)).toBe(1), PATIENTLY) });
  const name = agentWith({
    sandbox: {},
    limits: { backgroundIdleMs: 1 },
    git: { name: "Bot", email: "bot@example.com" },
  });
  const turn = await play(name, [sh(`echo kept > ~/a; ${command} &`), sh("true"), stillRuns]);
  await vi.waitFor(() => expect(runningWith(command)).toBe(0), PATIENTLY);
  const { said } = await play(turn, [sh("cat ~/a; git var GIT_AUTHOR_IDENT")]);
  expect(said[0]).toMatch(/^kept\nBot <bot@example.com>/);
});

test("an interrupt ends the command that is running", async () => {
  const command = sleeper();
  sim.script = (run) => run.builtin(...sh(`trap '' TERM; ${command}`));
  const turn = await api.start(agentWith({ sandbox: {} }));
  await vi.waitFor(() => expect(runningWith(command)).toBe(1), PATIENTLY);
  await api.post(`/v1/sessions/${turn.id}/interrupt`);
  await vi.waitFor(() => expect(runningWith(command)).toBe(0), PATIENTLY);
});

test("long output keeps its end and its exit status", async () => {
  const command = "seq 1 400000; echo last >&2; exit 3";
  const whole = (run) => run.builtin("read", { path: "lines" });
  const turn = await play(agentWith({ sandbox: {} }), [
    sh(command),
    ["shell", { command }],
    sh("seq 1 30000 > lines"),
    whole,
  ]);
  const [streamed, plain, , read] = (await api.events(turn)).filter(({ type }) => type === "tool.finished");
  for (const { output, isError } of [streamed, plain]) {
    expect([output.slice(0, 4), isError]).toEqual(["1\n2\n", true]);
    expect(output.slice(-400)).toMatch(/\n400000\n.*Exit code 3/s);
  }
  expect(read.output).toMatch(/^1\n2\n.*characters are not in the log.*\n30000\n?$/s);
});
