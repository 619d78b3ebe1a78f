import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname, join } from "node:path";
import { execa } from "execa";
import { afterAll, expect, test } from "vitest";
import { BIN, isolated, listening, printed, scratchDir } from "../support/command.ts";

/** Reports what it was given. Told to wait, it asks its gateway for the models, and exits with 7 on SIGTERM. */
const FAKE_CLIENT = `#!${process.execPath}
const { readFileSync, statSync } = require("node:fs");
const { argv, env } = process;
const args = argv.slice(2);
const path = /[^"]*\\.json/.exec(args.join('"'))?.[0];
const file = path && { path, mode: statSync(path).mode & 0o777, json: JSON.parse(readFileSync(path, "utf8")) };
const report = (more) => console.log(JSON.stringify({ args, env, file, ...more }));
if (args.includes("wait")) {
  process.on("SIGTERM", () => process.exit(7));
  setInterval(() => {}, 1000);
  const headers = { authorization: "Bearer " + env.ANTHROPIC_AUTH_TOKEN };
  fetch(env.ANTHROPIC_BASE_URL + "/v1/models", { headers }).then(({ status }) => report({ status }));
} else {
  report();
  if (args.includes("die")) process.kill(process.pid, "SIGKILL");
}`;

const clients = scratchDir();
for (const name of ["codex", "claude", "opencode"]) writeFileSync(join(clients, name), FAKE_CLIENT, { mode: 0o755 });

const HOME = scratchDir();
const PATH = clients + delimiter + process.env.PATH;

writeFileSync(join(HOME, "serve.yaml"), "models: { contextWindows: { sim-effort: 64000 } }");
const gateway = execa("node", [BIN, "serve", "--demo", "--port", "0", "--config", "serve.yaml"], isolated({ HOME }));
afterAll(async () => {
  gateway.kill();
  await gateway;
});
const { origin, port } = new URL((await listening(gateway)).baseUrl);
const key = readFileSync(join(HOME, ".caretgate/api-key"), "utf8").trim();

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
  expect(file).toMatchObject({
    mode: 0o600,
    json: { models: [{ slug: "sim-effort[effort=max]", context_window: 64_000 }] },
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
  expect(JSON.stringify(requests)).not.toContain(key);

  await once(stranger.close(), "close");
  expect((await launch(args)).stderr).toContain("No Cursor credential");
});
