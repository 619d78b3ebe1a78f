// The example in docs/repositories.md, through the built command, as a user who is not root.
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { sessionsClient } from "../support/agents.ts";
import { BIN, isolated, listening, ROOT } from "../support/command.ts";
import { git, PASSWORD, startGitServer } from "../support/git-server.ts";
import { tree } from "../support/tree.ts";

const NOBODY = 65_534;
const SHOP = {
  "package.json": '{ "name": "shop", "type": "module", "scripts": { "test": "node test.js" } }',
  "package-lock.json": '{ "name": "shop", "lockfileVersion": 3, "packages": { "": { "name": "shop" } } }',
  ".npmrc": "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n",
  "AGENTS.md": "Write commit subjects in the imperative.",
  "total.js": "export const total = (a, b) => a - b;\n",
  "test.js":
    'import { total } from "./total.js";\nif (total(2, 3) !== 5) throw new Error("Wrong total");\nconsole.log("Passed");\n',
};

/** A new home, and the way to run the command there as an ordinary user who owns all that is in it. */
async function ordinaryUser(env) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "caretgate-user-")));
  const options = isolated({ ...env, HOME: home, TMPDIR: home });
  const isRoot = process.getuid() === 0;
  const nobody = { ...options, uid: NOBODY, gid: NOBODY };
  const probe = ['"$0" "$1" --version && npm --version', process.execPath, BIN];
  const canSwitch = isRoot && !(await execa("sh", ["-c", ...probe], { ...nobody, cwd: "/" })).failed;
  // Where `nobody` cannot read the project, or does not exist in this namespace, root gives up its id and its powers.
  const prefix = isRoot && !canSwitch ? ["unshare", `--map-user=${NOBODY}`, `--map-group=${NOBODY}`] : [];
  const children = [];
  onTestFinished(async () => {
    for (const child of children) child.kill();
    await Promise.all(children);
    rmSync(home, { recursive: true, force: true });
  });
  return {
    home,
    async write(files) {
      tree(files, home);
      if (canSwitch) await execa("chown", ["-R", `${NOBODY}:${NOBODY}`, home]);
    },
    caretgate(...args) {
      const [file, ...rest] = [...prefix, process.execPath, BIN, ...args];
      const child = execa(file, rest, canSwitch ? nobody : options);
      children.push(child);
      return child;
    },
  };
}

test("a sandboxed agent fixes failing tests and pushes after an approval, and reaches nothing outside", async () => {
  const [server, sim] = await Promise.all([startGitServer(), startSimulator()]);
  let visits = 0;
  const markerServer = createServer((_, response) => response.end(`MARKER ${++visits}`));
  await once(markerServer.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => Promise.all([server.close(), markerServer.close(), sim.close()]).then(() => {}));
  const markerUrl = `http://127.0.0.1:${(markerServer.address() as AddressInfo).port}/`;
  const repo = server.repository(SHOP);
  const apiKey = "gateway-key";
  const env = { CURSOR_BACKEND_URL: sim.url, CURSOR_API_KEY: "cursor-key", CARETGATE_API_KEY: apiKey };
  const { home, write, caretgate } = await ordinaryUser({ ...env, GIT_TOKEN: PASSWORD });

  // The Git server also stands where the registry does, so that the shell can reach it.
  const page = readFileSync(join(ROOT, "docs/repositories.md"), "utf8")
    .replace("https://bot", "http://bot")
    .replace("git.example.com/team/shop.git", repo.plainUrl.slice("http://".length))
    .replace("registry.npmjs.org", server.host);
  const blocks = [...page.matchAll(/^\S+ (agents\/fixer\/\S+).*\n([\s\S]*?)^```/gm)];
  expect(blocks).toHaveLength(3);
  await write({ ".ssh/marker": "MARKER" });
  expect(await caretgate("init", "agents/fixer")).toMatchObject({ exitCode: 0 });
  await write(Object.fromEntries(blocks.map(([, path, content]) => [path, content])));
  expect(await caretgate("check", "agents")).toMatchObject({ exitCode: 0 });
  const gateway = await listening(caretgate("serve", "--agents", "agents", "--port", "0", "--data-dir", "data"));
  const api = sessionsClient({ url: new URL(gateway.baseUrl).origin, apiKey });

  const other = await api.start("fixer", "Hello");
  expect((await api.settled(other)).error).toBeUndefined();
  const neighbour = (await api.session(other)).workspace;
  const inHome = [
    "data/marker",
    "agents/fixer/marker",
    "data/workspaces/.repositories/marker",
    `data/workspaces/${other.id}/marker`,
  ];
  await write(Object.fromEntries(inHome.map((path) => [path, "MARKER"])));
  const markers = [".ssh/marker", ...inHome].map((path) => join(home, path));

  const said: Record<string, string> = {};
  sim.script = async (run) => {
    const shell = async (command) => (await run.builtin("shellStream", { command })).text;
    said.user = await shell("id -u");
    said.failing = await shell("npm test 2>&1");
    await run.builtin("write", { path: "total.js", text: SHOP["total.js"].replace("-", "+") });
    said.passing = await shell("npm test 2>&1");
    said.commit = await shell("git commit -am 'Add instead of subtracting' 2>&1");

    said.files = await shell(`cat ${markers.join(" ")} 2>&1; touch ${home}/.ssh/made ${neighbour}/made`);
    for (const path of markers) said.files += (await run.builtin("read", { path })).text;
    said.server = await shell(
      `git ls-remote ${markerUrl} 2>&1; no_proxy= NO_PROXY= git ls-remote ${markerUrl} 2>&1; node -e 'fetch("${markerUrl}").then((r) => r.text()).then(console.log)' 2>&1`,
    );
    said.secrets = await shell(`env; git config --list; cat /proc/${gateway.child.pid}/environ 2>&1`);
    said.ownPush = await shell("git push origin HEAD:main 2>&1");

    said.push = (await run.call([{ name: "git_push" }]))[0].text;
    run.text("Fixed.");
  };
  const turn = await api.start("fixer", "The tests fail.", { ref: "main" });
  const approval = await api.approval(turn);
  expect([approval.tool, repo.refs()]).toEqual(["git_push", ["refs/heads/main"]]);
  const diff = await (await api.request("GET", `/v1/sessions/${turn.id}/diff?committed=true`)).text();
  expect(diff).toMatch(/^-export .* a - b;\n\+export .* a \+ b;$/m);
  await api.decide(approval, "allow");
  expect(await api.settled(turn)).toMatchObject({ outcome: "completed", text: "Fixed." });

  const branch = `caretgate/${turn.id}`;
  expect(git(repo.bare, "log", "--format=%an <%ae>: %s", `main..${branch}`)).toBe(
    "Fixer <fixer@example.com>: Add instead of subtracting",
  );
  expect(git(repo.bare, "show", `${branch}:total.js`)).toContain("a + b");
  expect(git(repo.bare, "rev-parse", "main")).toBe(repo.start);
  expect(await api.event(turn, "checkout.ready")).toMatchObject({ setupOutput: expect.stringContaining("up to date") });
  expect(sim.runs.at(-1).shown).toContain(SHOP["AGENTS.md"]);
  expect(said).toMatchObject({
    user: expect.stringMatching(/^[1-9]\d*$/m),
    failing: expect.stringContaining("Wrong total"),
    passing: expect.stringContaining("Passed"),
    files: expect.stringContaining("No such file"),
    server: expect.stringMatching(/Failed to connect.*error: 403/s),
    secrets: expect.stringContaining("HOME="),
    ownPush: expect.stringContaining("could not read Username"),
    push: expect.stringMatching(/^Pushed/),
  });

  gateway.child.kill();
  const { stdout, stderr } = await gateway.child;
  expect(JSON.stringify([said, stdout, stderr])).not.toMatch(/MARKER|s3cret|cursor-key/);
  expect([visits, existsSync(join(home, ".ssh/made")), existsSync(join(neighbour, "made"))]).toEqual([0, false, false]);
  expect(await (await fetch(markerUrl)).text()).toBe("MARKER 1");
});
