import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, expect, test } from "vitest";
import { SettingsFile } from "../../src/files/editing/settings-file.ts";
import { BIN, caretgate, isolated, listening, scratchDir } from "../support/command.ts";
import { freePort } from "../support/free-port.ts";
import { tree } from "../support/tree.ts";

const dataDir = join(scratchDir(), "Zoë's data");
const gateway = execa("node", [BIN, "serve", "--demo", "--port", "0", "--data-dir", dataDir], isolated());
afterAll(async () => {
  gateway.kill();
  await gateway;
});
const { origin } = new URL((await listening(gateway)).baseUrl);

/** A user who has these files, and shares the demo gateway's data folder. */
function userWith(files: Record<string, string>) {
  const HOME = tree(files);
  const attempt = (...args: string[]) =>
    caretgate([...args, ...(args[0] === "connect" ? ["--demo"] : []), "--data-dir", dataDir], { HOME });
  const run = async (...args: string[]) => {
    const { exitCode, stdout, stderr } = await attempt(...args);
    expect([exitCode, stderr]).toEqual([0, ""]);
    return stdout;
  };
  return { HOME, attempt, run, read: (name: string) => SettingsFile.read(join(HOME, name)) };
}

async function statusFor(key: string, path = "/v1/models") {
  return (await fetch(origin + path, { headers: { authorization: `Bearer ${key}` } })).status;
}

test("Codex is connected with a key of its own, listed, connected again and put back byte for byte", async () => {
  const config = '\uFEFF# Mine\r\nmodel = "gpt" # best\r\napproval_policy = "untrusted"\r\n\r\n[tui]\r\nx = 1';
  const { run, read } = userWith({ ".codex/config.toml": config });
  const shown = await run("connect", "codex", "--model", "sim-effort");
  expect(shown).toContain('  - model = "gpt"\n  + model = "sim-effort"');

  const connected = read(".codex/config.toml");
  const { base_url, auth } = connected.get("model_providers", "caretgate");
  const { stdout: key } = await execa(auth.command, auth.args, { env: {}, extendEnv: false });
  expect([base_url, connected.get("approval_policy")]).toEqual([`${origin}/v1`, "untrusted"]);
  expect([await statusFor(key), await statusFor(key, "/metrics")]).toEqual([200, 403]);
  expect(shown + connected.text).not.toContain(key);
  expect(JSON.parse(await run("status", "--json")).connected).toEqual(["codex"]);

  expect(await run("connect", "codex")).toMatch(/^No change to/);
  expect(await statusFor(key)).toBe(200);
  await run("disconnect", "codex");
  expect(read(".codex/config.toml").text).toBe(config);
  expect(await statusFor(key)).toBe(401);
  expect(await run("status")).toContain("no client");
  expect(await run("disconnect", "codex")).toBe("Codex is not connected.");
});

test("the user's edits to Claude Code's settings outlast disconnect, but a model from the picker does not", async () => {
  const name = ".claude/settings.json";
  const settings = '{\n  "env": { "ANTHROPIC_API_KEY": "sk-mine" },\n  "model": "mine",\n  "theme": "dark"\n}\n';
  const { HOME, run, read } = userWith({ [name]: settings });
  const shown = await run("connect", "claude");
  expect(read(name).get("permissions")).toEqual({ disableAutoMode: "disable" });
  expect(await statusFor((await execa("/bin/sh", ["-c", read(name).get("apiKeyHelper")])).stdout)).toBe(200);

  const edited = read(name)
    .text.replace('"dark"', '"light"')
    .replace(/^ {2}"model": "auto"/m, '  "model": "sim-plain"')
    .replace('"ENABLE_TOOL_SEARCH": "false"', '"ENABLE_TOOL_SEARCH": "true"');
  writeFileSync(join(HOME, name), edited);
  const undone = await run("disconnect", "claude");
  expect(undone).toContain("You have changed env.ENABLE_TOOL_SEARCH since, so it stays.");
  expect(JSON.parse(read(name).text)).toEqual({
    env: { ANTHROPIC_API_KEY: "sk-mine", ENABLE_TOOL_SEARCH: "true" },
    model: "mine",
    theme: "light",
  });
  expect(shown + undone).not.toContain("sk-mine");
});

test("Gemini CLI's key is kept owner-only, and one that was removed is replaced and not revived", async () => {
  const { HOME, run, read } = userWith({ ".gemini/.env": "GEMINI_API_KEY=google\n" });
  const modeOfEnv = () => statSync(join(HOME, ".gemini/.env")).mode & 0o777;
  const ownMode = modeOfEnv();
  const connect = async () => {
    const shown = await run("connect", "gemini");
    const key = read(".gemini/.env").get("GEMINI_API_KEY");
    expect(shown).not.toContain(key);
    expect(modeOfEnv()).toBe(0o600);
    return key;
  };
  const first = await connect();
  await caretgate(["keys", "remove", "gemini", "--data-dir", dataDir]);
  const second = await connect();
  expect([await statusFor(first), await statusFor(second)]).toEqual([401, 200]);

  await run("disconnect", "gemini");
  expect(readdirSync(join(HOME, ".gemini"))).toEqual([".env"]);
  expect([readFileSync(join(HOME, ".gemini/.env"), "utf8"), modeOfEnv()]).toEqual(["GEMINI_API_KEY=google\n", ownMode]);
});

test("with no gateway running, connect says how to start one, and disconnect removes the folders that it made", async () => {
  const { HOME, run, read } = userWith({});
  const port = String(await freePort());
  expect(await run("connect", "opencode", "--port", port, "--small-model", "sim-plain")).toContain(
    `caretgate start --host 127.0.0.1 --port ${port} --demo --data-dir`,
  );
  const config = read(".config/opencode/opencode.json");
  expect(config.get("small_model")).toBe("caretgate/sim-plain");
  expect(config.get("provider", "caretgate", "models", "sim-effort[context=1m]", "limit", "context")).toBe(1_000_000);
  await run("disconnect", "opencode");
  expect(existsSync(join(HOME, ".config"))).toBe(false);
});

test.for([
  ["a file that cannot be parsed", "model = ", [], /Cannot use .*config.toml: .* on line 1/],
  ["an unknown model", "", ["--model", "nope"], /There is no model "nope"/],
])("%s is refused, and leaves no change and no key", async ([, config, flags, cause]) => {
  const { HOME, attempt, run } = userWith({ ".codex/config.toml": config });
  expect(await attempt("connect", "codex", ...flags)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(cause),
  });
  expect(readFileSync(join(HOME, ".codex/config.toml"), "utf8")).toBe(config);
  expect(await run("keys", "list", "--json")).toBe("[]");
  expect((await attempt("key", "--client", "codex")).stderr).toContain("codex is not connected");
});
