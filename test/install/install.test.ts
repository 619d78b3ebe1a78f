// Installs the package as its users do, outside the checkout. Needs the npm registry.
import { cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { backgroundHome } from "../support/background.ts";
import { isolated, listening, ROOT, scratchDir } from "../support/command.ts";

// HOME is a scratch folder, but npm finds the user's registry and cache in the variables that `npm run` has set.
const npm = (cwd, args, env = {}) => execa("npm", args, { cwd, env });

let repository: string;

beforeAll(async () => {
  // A repository of the working tree, so that changes are tested before they are committed.
  repository = scratchDir();
  const { stdout } = await execa({ cwd: ROOT, lines: true })`git ls-files --cached --others --exclude-standard`;
  for (const file of stdout.filter((file) => existsSync(join(ROOT, file)))) {
    cpSync(join(ROOT, file), join(repository, file));
  }
  const git = execa({ cwd: repository });
  await git`git init`;
  await git`git add .`;
  await git`git -c user.name=test -c user.email=test@example.com commit -m test`;
});

async function install(spec) {
  const project = scratchDir();
  await npm(project, ["install", "--prefix", project, spec]);
  return project;
}

async function expectDemo(command, args, options) {
  const child = execa(command, args, { ...options, detached: true });
  // npm and npx start the command as a grandchild, so the whole group is signalled, as Ctrl-C does.
  onTestFinished(async () => {
    process.kill(-child.pid, "SIGINT");
    await child;
  });
  const { output, sampleRequest } = await listening(child);
  expect(output).toMatch(/Call +get_weather.*Result.*Model/s);
  expect((await execa("sh", ["-c", sampleRequest], isolated())).stdout).toMatch(/simulated/i);
}

describe("from npm pack", () => {
  let project: string;
  let command: string;

  beforeAll(async () => {
    const destination = scratchDir();
    await npm(ROOT, ["pack", "--pack-destination", destination]);
    project = await install(join(destination, readdirSync(destination)[0]));
    command = join(project, "node_modules/.bin/caretgate");
  });

  test("it runs the demo", () => expectDemo(command, ["demo", "--port", "0"], isolated()));

  test("its example agent loads from where it is installed", async () => {
    const examples = join(project, "node_modules/caretgate/examples/agents");
    const { exitCode, stdout, stderr } = await execa(command, ["check", examples], isolated());
    expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
    expect(stdout).toMatch(/maintainer/);
  });

  test("the test that init scaffolds passes, in a project that has the package and in one that does not", async () => {
    for (const cwd of [project, scratchDir()]) {
      await execa(command, ["init"], { ...isolated(), cwd, reject: true });
      expect(existsSync(join(cwd, "agents/assistant/node_modules"))).toBe(cwd !== project);
      const { stdout, exitCode } = await execa(process.execPath, ["--test"], { ...isolated(), cwd });
      expect([exitCode, stdout]).toEqual([0, expect.stringContaining("pass 1")]);
    }
  });

  test("it holds no sources or tests", () => {
    const folders = readdirSync(join(project, "node_modules/caretgate"), { withFileTypes: true })
      .filter((entry) => entry.isDirectory() && entry.name !== "node_modules")
      .map(({ name }) => name);
    expect(folders).toEqual(["dist", "docs", "examples"]);
  });

  test("on an old Node it prints one line, with a command that works there", async () => {
    const oldPath = join(await install("node@18"), "node_modules/.bin") + delimiter + process.env.PATH;
    const args = ["demo", "--port", "0", "--data-dir", join(scratchDir(), "my data")];
    const { exitCode, stderr } = await execa(command, args, isolated({ PATH: oldPath }));
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/^caretgate: needs Node 22\.18 or later.*, not 18\.\S+ Run: npx .*$/);

    const options = { cwd: scratchDir(), env: { PATH: oldPath }, reject: false };
    await expectDemo("sh", ["-c", stderr.split("Run: ")[1]], options);
  });
});

test("SIGTERM for npm start leaves no gateway behind", async () => {
  const start = execa("npm", ["start", "--", "--demo", "--port", "0"], { ...isolated(), cwd: ROOT });
  const { baseUrl } = await listening(start);
  start.kill("SIGTERM");
  await start;
  await expect(fetch(baseUrl)).rejects.toThrow("fetch failed");
});

test("from a git URL, it runs the demo", async () => {
  const project = await install(`git+file://${repository}`);
  await expectDemo(join(project, "node_modules/.bin/caretgate"), ["demo", "--port", "0"], isolated());
});

test("in a clone on Node 20 without micromamba, npm ci provides a Node that runs the demo, and the command installs", async () => {
  const node20 = join(await install("node@20"), "node_modules/.bin");
  // A micromamba that fails stands in front of any real one.
  writeFileSync(join(node20, "micromamba"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  const PATH = node20 + delimiter + process.env.PATH;
  const clone = scratchDir();
  await execa`git clone ${repository} ${clone}`;

  expect((await npm(clone, ["ci"], { PATH })).stderr).toContain("will use Node 24 from the npm package");
  await expectDemo("npm", ["run", "demo", "--", "--port", "0"], { ...isolated({ PATH }), cwd: clone });

  // As the README goes on, once there is a newer Node on the PATH.
  const prefix = scratchDir();
  await npm(clone, ["install", "-g", ".", "--prefix", prefix]);
  const { env, dataDir } = backgroundHome({ env: { PATH: join(prefix, "bin") + delimiter + process.env.PATH } });
  const installed = (...args) => execa("caretgate", args, { ...isolated(env), reject: true });
  await installed("start", "--demo", "--port", "0");
  expect(JSON.parse((await installed("status", "--json")).stdout)).toMatchObject({ running: true, dataDir });
  await installed("stop");
  await npm(clone, ["uninstall", "-g", "caretgate", "--prefix", prefix]);
  expect(readdirSync(join(prefix, "bin"))).toEqual([]);
});
