// No service manager is run here: `systemctl` is a stand-in, and `systemd-analyze` only reads the unit.
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { backgroundHome, isServing } from "../support/background.ts";
import { ROOT, scratchDir } from "../support/command.ts";

const bin = scratchDir();
const standIn = `#!/bin/sh\nexec '${process.execPath}' '${join(ROOT, "test/support/systemctl.js")}' "$@"\n`;
writeFileSync(join(bin, "systemctl"), standIn, { mode: 0o755 });
const AWKWARD = `it's "100%" $HOME`;

test("the service takes over from start with this shell's variables, and leaves nothing when it is removed", async () => {
  const cursor = await startSimulator({ apiKeys: ["cursor-secret"] });
  onTestFinished(() => cursor.close());
  const { HOME, dataDir, run, status } = backgroundHome({ folder: AWKWARD, env: { PATH: bin } });
  const secrets = { CURSOR_BACKEND_URL: cursor.url, CURSOR_API_KEY: "cursor-secret", CARETGATE_API_KEY: "own-secret" };
  const units = join(HOME, ".config/systemd/user");
  const install = ["service", "install", "--backend", "direct", "--port", "0"];

  expect((await run(install)).stderr).toContain("No Cursor credential");
  const refused = await run(install, { ...secrets, SYSTEMCTL_ERROR: "Failed to connect to bus" });
  expect(refused.stderr).toMatch(/daemon-reload failed: Failed to connect to bus\. Nothing was changed\./);
  expect([readdirSync(units), (await status()).service]).toEqual([[], false]);

  await run(["start", "--demo", "--backend", "direct", "--port", "0"]);
  const installed = await run(install, secrets);
  expect(installed).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("serving your Cursor account") });
  const [name] = readdirSync(units);
  expect(readFileSync(join(units, name), "utf8") + installed.stdout).not.toContain("-secret");
  expect(statSync(join(dataDir, "service.json")).mode & 0o777).toBe(0o600);
  const first = await status();
  expect(first).toMatchObject({ service: true, gateways: [{ mode: "service", demo: false }] });

  // This shell has none of the variables.
  expect((await run(["restart"])).exitCode).toBe(0);
  const { url, pid } = await status();
  expect(pid).not.toBe(first.pid);
  expect((await fetch(`${url}/v1/models`, { headers: { "x-api-key": "own-secret" } })).status).toBe(200);
  await run(["stop"]);
  await run(["start"]);
  const last = await status();
  expect(last.gateways).toMatchObject([{ mode: "service" }]);

  expect((await run(["service", "uninstall"])).stdout).toMatch(/^Removed /);
  expect([await isServing(last.url), readdirSync(units), (await status()).service]).toEqual([false, [], false]);
  const calls = readFileSync(join(HOME, "systemctl.log"), "utf8")
    .replaceAll(` ${name}`, "")
    .match(/(?<=--user ).*/g);
  expect(calls.join()).toBe("daemon-reload,daemon-reload,enable,stop,start,stop,start,stop,start,stop,disable");
});

test("systemd accepts the printed unit, which holds no secret, and printing changes nothing", async () => {
  const { HOME, dataDir, run } = backgroundHome({ folder: AWKWARD, env: { PATH: `${bin}:/my %n bin` } });
  const flags = ["--print", "--database-url", "postgres://me:secret@db/caretgate", "--agents", "my\\agents"];
  const { stdout, stderr } = await run(["service", "install", ...flags], { HTTPS_PROXY: "http://me:secret@proxy" });
  expect(stdout + stderr).not.toContain("secret");
  expect([existsSync(dataDir), readdirSync(HOME)]).toEqual([false, []]);

  const unit = join(HOME, "caretgate.service");
  writeFileSync(unit, stdout);
  const env = { PATH: process.env.PATH, HOME, XDG_RUNTIME_DIR: scratchDir() };
  const verified = await execa("systemd-analyze", ["--user", "verify", unit], { env, extendEnv: false, all: true });
  expect(verified.all).not.toContain("caretgate.service");
});
