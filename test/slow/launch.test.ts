import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname, join } from "node:path";
import { execa } from "execa";
import { afterAll, expect, test } from "vitest";
import { BIN, isolated, listening, printed, scratchDir } from "../support/command.ts";
import { tree } from "../support/tree.ts";

/**
 * Reports what it was given. Told to wait, it asks its gateway for the models, and exits with 7 on SIGTERM. SAVES is a
 * replacement that it makes in its settings.
 */
const FAKE_CLIENT = `#!${process.execPath}
const { readFileSync, statSync, writeFileSync } = require("node:fs");
const { argv, env } = process;
const args = argv.slice(2);
const lent = env.GEMINI_CLI_HOME ? env.GEMINI_CLI_HOME + "/.gemini/settings.json" : env.COPILOT_PROVIDERS_CONFIG;
const path = lent ?? /[^"]*\\.json/.exec(args.join('"'))?.[0];
const file = path && { path, mode: statSync(path).mode & 0o777, json: JSON.parse(readFileSync(path, "utf8")) };
const report = (more) => console.log(JSON.stringify({ args, env, file, ...more }));
if (args.includes("wait")) {
  process.on("SIGTERM", () => process.exit(7));
  setInterval(() => {}, 1000);
  const headers = { authorization: "Bearer " + env.ANTHROPIC_AUTH_TOKEN };
  fetch(env.ANTHROPIC_BASE_URL + "/v1/models", { headers }).then(({ status }) => report({ status }));
} else {
  report();
  if (env.SAVES) writeFileSync(env.SAVES_IN ?? path, readFileSync(env.SAVES_IN ?? path, "utf8").replace(...JSON.parse(env.SAVES)));
  if (args.includes("die")) process.kill(process.pid, "SIGKILL");
}`;

const clients = scratchDir();
for (const name of ["codex", "claude", "opencode", "gemini", "copilot"])
  writeFileSync(join(clients, name), FAKE_CLIENT, { mode: 0o755 });

const HOME = scratchDir();
const PATH = clients + delimiter + process.env.PATH;

writeFileSync(join(HOME, "serve.yaml"), "models: { contextWindows: { sim-effort: 64000 } }");
const gateway = execa("node", [BIN, "serve", "--demo", "--port", "0", "--config", "serve.yaml"], isolated({ HOME }));
afterAll(async () => {
  gateway.kill();
  await gateway;
});
const { origin, port } = new URL((await listening(gateway)).baseUrl);
const ownersKey = readFileSync(join(HOME, ".caretgate/api-key"), "utf8").trim();
const key = (await given(["codex"])).env.CARETGATE_API_KEY;
const statusWith = async (key, path) => (await fetch(origin + path, { headers: { "x-api-key": key } })).status;
const run = (...args) => execa(process.execPath, [BIN, ...args], isolated({ HOME }));

function launch(args, env = {}) {
  return execa(process.execPath, [BIN, "launch", "--port", port, ...args], {
    ...isolated({ HOME, PATH, ...env }),
    timeout: 25_000,
  });
}

async function given(args, env?) {
  const { stdout, stderr, exitCode } = await launch(args, env);
  expect([exitCode, stderr]).toEqual([0, ""]);
  return JSON.parse(stdout);
}

test.concurrent("Codex gets the running gateway, a private catalog and the user's arguments, and no key in them", async () => {
  const own = ["exec", "--model", "two words"];
  const { args, env, file } = await given(["codex", "--model", "sim-effort[effort=max]", "--", ...own]);
  expect(args).toContain(`model_providers.caretgate.base_url="${origin}/v1"`);
  expect(args.slice(-3)).toEqual(own);
  expect(args.join()).not.toContain(key);
  expect(env.CARETGATE_API_KEY).toBe(key);
  expect(file.mode).toBe(0o600);
  expect(file.json.models[0]).toMatchObject({ slug: "sim-effort[effort=max]", context_window: 64_000 });
  expect(file.json.models.find(({ slug }) => slug === "claude-opus-4-6[context=1m]")).toMatchObject({
    context_window: 1_000_000,
    supported_reasoning_levels: ["low", "medium", "high", "max"].map((effort) => ({ effort })),
  });
  expect(existsSync(dirname(file.path))).toBe(false);
});

test.concurrent("Claude Code inherits no credential or provider switch, and passes by a proxy", async () => {
  const conflicts = ["CURSOR_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_USE_BEDROCK"];
  const inherited = { EDITOR: "ed", http_proxy: "http://127.0.0.1:1", NO_PROXY: "intranet" };
  const { env } = await given(["claude"], {
    ...Object.fromEntries(conflicts.map((name) => [name, "1"])),
    ...inherited,
  });
  expect(conflicts.filter((name) => name in env)).toEqual([]);
  expect(env).toMatchObject({
    ANTHROPIC_BASE_URL: origin,
    ANTHROPIC_AUTH_TOKEN: key,
    ANTHROPIC_DEFAULT_HAIKU_MODEL: "auto",
    CLAUDE_CODE_MAX_CONTEXT_TOKENS: "200000",
    EDITOR: "ed",
    NO_PROXY: "intranet,127.0.0.1",
  });
});

test.concurrent("opencode keeps the permissions in its variable, and a client's death shows in the status", async () => {
  const OPENCODE_CONFIG_CONTENT = '{"permission":"ask"}';
  const { stdout, exitCode } = await launch(["opencode", "--", "die"], { OPENCODE_CONFIG_CONTENT });
  const config = JSON.parse(JSON.parse(stdout).env.OPENCODE_CONFIG_CONTENT);
  expect(config).toMatchObject({ permission: "ask", model: "caretgate/auto" });
  expect(exitCode).toBe(137);
});

test.concurrent("a gateway of its own is silent, outlives Ctrl-C and ends with the client, which gets SIGTERM", async () => {
  const child = launch(["claude", "--demo", "--", "wait"]);
  const { status, env } = JSON.parse(await printed(child, /\n/));
  expect(status).toBe(200);
  expect(env.ANTHROPIC_BASE_URL).not.toBe(origin);
  child.kill("SIGINT");
  expect((await fetch(`${env.ANTHROPIC_BASE_URL}/healthz`)).ok).toBe(true);
  child.kill("SIGTERM");
  expect(await child).toMatchObject({ exitCode: 7, stderr: "" });
});

test.concurrent("--print shows lines that do what launch does, without the key", async () => {
  const { stdout: lines } = await launch(["codex", "--print", "--", "exec", "it's"]);
  expect(lines).not.toContain(key);
  const { args, env, file } = JSON.parse((await execa("sh", ["-c", lines], isolated({ PATH }))).stdout);
  expect([env.CARETGATE_API_KEY, args.at(-1), file.json.models[0].slug]).toEqual([key, "it's", "auto"]);
});

test.concurrent("--print turns Claude Code's tool search off, unless the user has set it", async () => {
  expect((await launch(["claude", "--print"])).stdout).toContain("export ENABLE_TOOL_SEARCH=false\n");
  const own = await launch(["claude", "--print"], { ENABLE_TOOL_SEARCH: "auto" });
  expect(own.stdout).toContain("export ENABLE_TOOL_SEARCH=auto\n");
});

test.concurrent.for([
  ["an unknown model", ["--model", "nope"], {}, 'There is no model "nope".'],
  ["a set that no variant has", ["--model", "sim-sparse[context=1m,fast=true]"], {}, "The choices are [context=300k"],
  ["the wrong key", [], { CARETGATE_API_KEY: "other" }, "refuses the key in CARETGATE_API_KEY"],
  ["a missing client", [], { PATH: HOME }, "codex is not on the PATH. Install it with: npm install -g @openai/codex"],
])("%s is one line, and no client starts", async ([, args, env, words]) => {
  const { exitCode, stdout, stderr } = await launch(["codex", ...args], env);
  expect([exitCode, stdout, stderr.split("\n")]).toEqual([1, "", [expect.stringContaining(words)]]);
});

test.concurrent("another program on the port is not sent the key, and a free port leads to a gateway of its own", async ({
  onTestFinished,
}) => {
  const requests = [];
  const stranger = createServer((request, response) => {
    requests.push(request.headers);
    response.writeHead(401, { connection: "close" }).end('{"error":{"message":"Missing bearer token"}}');
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void stranger.close());
  await once(stranger, "listening");
  const args = ["codex", "--port", String(stranger.address().port)];
  expect((await launch(args)).stderr).toContain("does not answer as a Caretgate");
  expect(requests).toHaveLength(1);
  for (const secret of [key, ownersKey]) expect(JSON.stringify(requests)).not.toContain(secret);

  await once(stranger.close(), "close");
  expect((await launch(args)).stderr).toContain("No Cursor credential");
});

test("Claude Code's picker has each model once, and its Default entry cannot claim a million tokens", async () => {
  const { env, file } = await given(["claude", "--model", "sim-plain", "--small-model", "haiku"]);
  const { replaceBuiltInOptions, options } = file.json.modelPicker;
  expect(replaceBuiltInOptions).toBe(true);
  expect(options.filter(({ label }) => label.startsWith("Opus 4.6"))).toEqual([
    { model: "claude-opus-4-6", label: "Opus 4.6 (simulated)", description: "200k context, effort low to max" },
  ]);
  expect(options.filter(({ label }) => label.startsWith("Haiku"))).toHaveLength(1);
  expect(env).toMatchObject({
    ANTHROPIC_DEFAULT_HAIKU_MODEL: "claude-haiku-4-5",
    ANTHROPIC_DEFAULT_OPUS_MODEL: "sim-plain",
    CLAUDE_CODE_DISABLE_1M_CONTEXT: "1",
  });
});

test.for([
  ["claude", ".claude/settings.json", '{ "model": "mine", "theme": "dark" }', "sim-plain", "mine"],
  ["codex", ".codex/config.toml", 'model = "mine"\r\n', "sim-effort[context=1m]", "mine"],
  ["codex", ".codex/config.toml", 'model = "mine"\n', "not-cursors", "not-cursors"],
])("%s's /model leaves no Cursor name in %s: %#", async ([client, name, text, picked, left]) => {
  const file = join(tree({ [name]: text }), name);
  const folders = { CLAUDE_CONFIG_DIR: dirname(file), CODEX_HOME: dirname(file) };
  const { stderr } = await launch([client], { ...folders, SAVES_IN: file, SAVES: JSON.stringify(["mine", picked]) });
  expect(readFileSync(file, "utf8")).toBe(text.replace("mine", left));
  expect(stderr.includes("To keep a choice, launch with --model.")).toBe(left === "mine");
});

test("of two sessions that overlap, the later does not take the earlier's choice for the user's own", async () => {
  const file = join(tree({ "settings.json": '{ "model": "mine" }' }), "settings.json");
  const session = async (picked) => {
    const child = launch(["claude", "--", "wait"], { CLAUDE_CONFIG_DIR: dirname(file) });
    await printed(child, /\n/);
    return { pick: () => writeFileSync(file, `{ "model": "${picked}" }`), end: () => child.kill() && child };
  };
  const first = await session("sim-plain");
  first.pick();
  const second = await session("sim-effort");
  await first.end();
  second.pick();
  await second.end();
  expect(readFileSync(file, "utf8")).toBe('{ "model": "mine" }');
});

test("the picker's default does not lose a model of the user's own that Cursor also has", async () => {
  const text = '{ "model": "claude-opus-4-6" }';
  const file = join(tree({ "settings.json": text }), "settings.json");
  await launch(["claude"], { CLAUDE_CONFIG_DIR: dirname(file), SAVES_IN: file, SAVES: JSON.stringify([text, "{}"]) });
  expect(JSON.parse(readFileSync(file, "utf8"))).toEqual(JSON.parse(text));
});

test("a client that is connected while it is launched stays connected", async () => {
  const folder = tree({ "settings.json": '{ "model": "mine" }' });
  const env = { CLAUDE_CONFIG_DIR: folder };
  const child = launch(["claude", "--", "wait"], env);
  await printed(child, /\n/);
  await execa(process.execPath, [BIN, "connect", "claude", "--port", port], isolated({ HOME, ...env }));
  child.kill();
  await child;
  const { model } = JSON.parse(readFileSync(join(folder, "settings.json"), "utf8"));
  await run("disconnect", "claude");
  expect(model).toBe("auto");
});

test("a client gets a key that cannot approve, even when the owner's is in the shell", async () => {
  const { env } = await given(["claude"], { CARETGATE_API_KEY: ownersKey });
  expect(env.ANTHROPIC_AUTH_TOKEN).toBe(key);
  expect(JSON.stringify(env)).not.toContain(ownersKey);
  expect([await statusWith(key, "/v1/models"), await statusWith(key, "/metrics")]).toEqual([200, 403]);
});

test("a named key in the shell is the one that the client gets, so that its limits hold", async () => {
  const [named] = new RegExp(`${key.slice(0, 3)}\\S{${key.length - 3}}`).exec(
    (await run("keys", "add", "mine")).stdout,
  );
  expect((await given(["claude"], { CARETGATE_API_KEY: named })).env.ANTHROPIC_AUTH_TOKEN).toBe(named);
});

test("a gateway on another database cannot know a named key, so launch says that it gives the owner's", async () => {
  const { stdout, stderr } = await launch(["claude", "--data-dir", tree({ "api-key": ownersKey })]);
  expect(JSON.parse(stdout).env.ANTHROPIC_AUTH_TOKEN).toBe(ownersKey);
  expect(stderr).toContain("claude gets the owner's key");
});

test("Gemini CLI is lent its settings, and only the user's own change to them lasts", async () => {
  const text = '{\n  "ui": { "theme": "dark" }\n}\n';
  const home = tree({ ".gemini/settings.json": text });
  const { env, file } = await given(["gemini", "--small-model", "sim-plain"], {
    GEMINI_CLI_HOME: home,
    SAVES: '["dark","light"]',
  });
  expect(env).toMatchObject({ GOOGLE_GEMINI_BASE_URL: origin, GEMINI_API_KEY: key, GEMINI_MODEL: "default" });
  expect(file.json.modelConfigs.modelIdResolutions.flash.default).toBe("sim-plain");
  expect(file.json.modelConfigs.modelDefinitions["sim-thinker"]).toMatchObject({ isVisible: true });
  expect(readFileSync(join(home, ".gemini/settings.json"), "utf8")).toBe(text.replace("dark", "light"));
});

test("Copilot CLI gets every model, and its key only in a private file that does not last", async () => {
  const { env, file } = await given(["copilot", "--model", "sim-effort"]);
  expect(env).toMatchObject({ COPILOT_MODEL: "caretgate/sim-effort", COPILOT_OFFLINE: "true" });
  expect(file).toMatchObject({ mode: 0o600, json: { providers: [{ baseUrl: `${origin}/v1`, apiKey: key }] } });
  expect(file.json.models[0]).toMatchObject({ id: "sim-effort", maxContextWindowTokens: 64_000 });
  expect(file.json.models.map(({ id }) => id)).toContain("sim-plain");
  expect(existsSync(file.path)).toBe(false);
});

test("exec gives a program each vendor's variables, a key that cannot approve, and no Cursor key", async () => {
  const exec = () =>
    execa(
      process.execPath,
      [BIN, "exec", "--port", port, "--", "codex", "die"],
      isolated({ HOME, PATH, CURSOR_API_KEY: "secret", ANTHROPIC_AUTH_TOKEN: "secret" }),
    );
  const results = await Promise.all([exec(), exec()]);
  expect(results.map(({ exitCode, stderr }) => [exitCode, stderr])).toEqual(Array(2).fill([137, ""]));
  const [{ env }, second] = results.map(({ stdout }) => JSON.parse(stdout));
  const own = second.env.OPENAI_API_KEY;
  expect(env).toMatchObject({
    OPENAI_BASE_URL: `${origin}/v1`,
    OPENAI_API_KEY: own,
    ANTHROPIC_BASE_URL: origin,
    ANTHROPIC_API_KEY: own,
    GOOGLE_GEMINI_BASE_URL: origin,
    GEMINI_API_KEY: own,
  });
  expect(Object.values(env)).not.toContain("secret");
  expect([await statusWith(own, "/v1/models"), await statusWith(own, "/metrics")]).toEqual([200, 403]);
});
