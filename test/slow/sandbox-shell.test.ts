// A session's shell by itself, in the real bubblewrap.
import { execFile, spawn } from "node:child_process";
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { CLOSED } from "../../src/sandbox/settings.ts";
import { Shells } from "../../src/sandbox/shells.ts";
import { ROOT } from "../support/command.ts";
import { markerServer, runningWith, sleeper } from "../support/markers.ts";
import { tree } from "../support/tree.ts";

const PATIENTLY = { timeout: 20_000 };
const dataDir = tree({ marker: "MARKER" });
const shells = new Shells({ homesDir: join(dataDir, "homes"), hidden: [dataDir], onError: expect.unreachable });
let count = 0;
afterEach(() => void vi.unstubAllEnvs());
afterAll(() => shells.close());

function shellWith(bounds, more = {}) {
  const [workspace, outputDir] = [tree({}), join(dataDir, "output")];
  const sandbox = bounds && { ...CLOSED, ...bounds };
  return shells.of(`s${++count}`, { sandbox, env: {}, workspace, outputDir, hidden: [], ...more }, 60_000);
}
const outputOf = async (shell, command) => (await shell.run(command)).stdout;
/** Runs a command as the SDK would. */
const relayed = async (shell, command) =>
  promisify(execFile)("sh", ["-c", await shell.lineFor(command, shell.settings.workspace)]).catch((failed) => failed);

describe("the network", () => {
  const curl = (...args) => `curl -sS -m 10 ${args.join(" ")} 2>&1; echo`;

  test("is only the listed hosts, directly, by the proxy and through a tunnel", async () => {
    const [listed, outside] = [await markerServer(), await markerServer()];
    const ways = (url) => [curl(url), curl("--noproxy ''", url), curl("--noproxy '' -p", url)].join(";");
    const shell = shellWith({ network: [`localhost:${listed.port}`] });
    expect(await outputOf(shell, ways(listed.url))).toBe("MARKER\n".repeat(3));
    expect(await outputOf(shell, ways(outside.url))).toMatch(/\(7\).*not in the sandbox's network list.*403/s);
    expect(await outputOf(shellWith({}), ways(listed.url))).not.toContain("MARKER");
    expect([listed.requests.length, outside.requests.length]).toEqual([3, 0]);

    await shell.run(curl("--noproxy '' -H 'Host: other.test'", listed.url));
    expect(listed.requests.at(-1).host).toBe(listed.host);
  });

  test("has every port of a host that is listed without one", async () => {
    const { url } = await markerServer();
    expect(await outputOf(shellWith({ network: ["127.0.0.1"] }), curl(url))).toBe("MARKER\n");
  });

  test("goes through the gateway's own proxy, whose password stays outside", async () => {
    const proxy = await markerServer();
    vi.stubEnv("HTTP_PROXY", `http://user:dummy-password@${proxy.host}`);
    const command = [curl("http://a.listed.test/x"), curl("http://other.test/"), "env | grep -c dummy-"].join(";");
    expect(await outputOf(shellWith({ network: ["*.listed.test"] }), command)).toMatch(
      /^MARKER\nother.test is not.*0\n$/s,
    );
    expect(proxy.requests).toEqual([{ url: "http://a.listed.test/x", host: "a.listed.test" }]);
  });

  test("has a loopback that a session's commands share", async () => {
    const shell = shellWith({});
    const serve = `require("http").createServer((_, r) => r.end("own")).listen(3000, () => require("fs").writeFileSync("up", ""))`;
    await shell.run(`node -e '${serve}' & until [ -e up ]; do sleep 0.05; done`);
    expect(await outputOf(shell, curl("http://localhost:3000/"))).toBe("own\n");
    expect(await outputOf(shellWith({}), curl("http://localhost:3000/"))).toContain("(7)");
  });
});

describe("the files", () => {
  test("include a program on the PATH and its library, and nothing else of the home folder", async () => {
    const files = {
      ".nvm/v1/lib/tool.sh": "#!/bin/sh\necho ran",
      ".nvm/v1/token": "MARKER",
      ".local/share/token": "MARKER",
      token: "MARKER",
    };
    const home = tree(files, homedir());
    const folders = [".nvm/v1/bin", ".local/bin"].map((path) => join(home, path));
    for (const folder of folders) mkdirSync(folder);
    chmodSync(join(home, ".nvm/v1/lib/tool.sh"), 0o755);
    symlinkSync("../lib/tool.sh", join(folders[0], "tool"));
    const env = { PATH: [...folders, home, process.env.PATH].join(delimiter) };
    expect(await outputOf(shellWith({}, { env }), `tool; grep -r MARKER ${home}`)).toBe("ran\n");
  });

  test("leave out the gateway's own, even inside the workspace, and they cannot be moved into view", async () => {
    const workspace = tree({ "ops/agents/marker": "MARKER", "config.yaml": "MARKER", a: "shown" });
    const hidden = ["ops/agents", "config.yaml", "absent"].map((path) => join(workspace, path));
    const command = `mv ops moved; rm config.yaml; echo x > ops/agents/new || cat a config.yaml ops/agents/* ${dataDir}/marker; ls`;
    const shell = shellWith({ read: [join(dataDir, "..")] }, { workspace, hidden });
    expect(await outputOf(shell, command)).toBe("showna\nconfig.yaml\nops\n");
    expect(readFileSync(hidden[1], "utf8")).toBe("MARKER");
  });

  test("do not grow by a link that a command could have made", async () => {
    const [workspace, outside] = [tree({}), tree({ marker: "MARKER" })];
    for (const name of ["vendor", "bin"]) symlinkSync(outside, join(workspace, name));
    const env = { PATH: `${workspace}/bin:${process.env.PATH}` };
    const shell = shellWith({ read: [join(workspace, "vendor")] }, { workspace, env });
    expect(await outputOf(shell, `cat vendor/marker bin/marker ${outside}/marker; echo end`)).toBe("end\n");
  });
});

test("a sandbox shows no process from outside, and gives no privilege", async () => {
  const command = sleeper();
  const outside = spawn("sleep", [command.split(" ")[1]]);
  const seen = await outputOf(shellWith({}), "ps -A -o args=; grep CapEff /proc/self/status").finally(() =>
    outside.kill(),
  );
  expect(seen).toMatch(/^ps -A.*CapEff:\s+0+$/ms);
  expect(seen).not.toContain(command);
});

describe.each([
  ["without a sandbox", undefined],
  ["in a sandbox", {}],
])("%s", (_, bounds) => {
  test("a command's text, output and status pass unchanged, and its exports reach the next", async () => {
    const shell = shellWith(bounds);
    const text = `é'"$(x)\`y\`\\\n`.repeat(20_000);
    const first = await relayed(shell, `export A='a b'; cat <<'END'\n${text}END\necho no >&2; (exit 7)`);
    expect([first.stdout === text, first.stderr, first.code]).toEqual([true, "no\n", 7]);
    expect(await relayed(shell, 'echo "$A"; kill -9 $$')).toMatchObject({ stdout: "a b\n", code: 137 });
    const end = await shell.run('seq 100000; echo "[$A]"', { maxBytes: 10 });
    expect(end).toEqual({ exitCode: 0, stdout: "100000\n[]\n", stderr: "", isTruncated: true });
  });

  test("a signal ends a command, and a shell that has been killed is replaced", async () => {
    const [shell, command, stop] = [shellWith(bounds), sleeper(), new AbortController()];
    const running = shell.run(command, { signal: stop.signal });
    await vi.waitFor(() => expect(runningWith(command)).toBe(1), PATIENTLY);
    stop.abort(new Error("Enough."));
    await expect(running).rejects.toThrow("Enough.");
    await vi.waitFor(() => expect(runningWith(command)).toBe(0), PATIENTLY);

    const left = sleeper();
    expect((await shell.run(`${left} & kill -9 $PPID; wait`)).stderr).toContain("shell has ended");
    await vi.waitFor(async () => expect(await outputOf(shell, "echo again")).toBe("again\n"), PATIENTLY);
    await vi.waitFor(() => expect(runningWith(left)).toBe(0), PATIENTLY);
  });
});

test("for a user who is not root the bounds hold, and killing the gateway ends every process", async () => {
  const root = tree({ "data/marker": "MARKER", "workspace/a": "shown" });
  for (const path of ["package.json", "src/core", "src/policy", "src/sandbox", "node_modules/ipaddr.js"])
    cpSync(join(ROOT, path), join(root, path), { recursive: true });
  const commands = [sleeper(), sleeper()];
  const program = `
    const [root, commands] = JSON.parse(process.argv[1]);
    const { Shells } = await import(root + "/src/sandbox/shells.ts");
    const shells = new Shells({ homesDir: root + "/data/homes", hidden: [root + "/data"], onError: console.error });
    const settings = { env: {}, workspace: root + "/workspace", outputDir: root + "/data/output", hidden: [] };
    const look = (sandbox, index) => shells.of("s" + index, { ...settings, sandbox }, 60000)
      .run("id -u; cat a ../data/marker; setsid -f " + commands[index]);
    const results = await Promise.all([undefined, { network: [], read: [root], write: [] }].map(look));
    console.log(JSON.stringify(results.map(({ stdout }) => stdout)));`;
  // In a user namespace of its own, the process has this id and no capabilities, whoever runs the tests.
  const asUser = ["--map-user=4242", "--map-group=4242", process.execPath, "--input-type=module", "-e", program];
  const env = { PATH: process.env.PATH, HOME: homedir() };
  const gateway = spawn("unshare", [...asUser, JSON.stringify([root, commands])], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    const { value } = await gateway.stdout[Symbol.asyncIterator]().next();
    expect(JSON.parse(value)).toEqual(["4242\nshownMARKER", "4242\nshown"]);
    await vi.waitFor(() => expect(commands.map(runningWith)).toEqual([1, 1]), PATIENTLY);
  } finally {
    gateway.kill("SIGKILL");
  }
  await vi.waitFor(() => expect(commands.map(runningWith)).toEqual([0, 0]), PATIENTLY);
  expect(existsSync(join(root, "data/homes/s1/.gitconfig"))).toBe(true);
});
