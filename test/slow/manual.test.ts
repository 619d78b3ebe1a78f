// The manual's examples, read from their pages and run as a user would, in one home folder and on one gateway.
// Those of docs/policy.md and docs/repositories.md are run by the tests of those features.
import { once } from "node:events";
import { chmodSync, globSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { Command } from "commander";
import { execa } from "execa";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { runningGateways } from "../../src/app/running.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { sessionsClient } from "../support/agents.ts";
import { BIN, isolated, ROOT } from "../support/command.ts";
import { freePort } from "../support/free-port.ts";
import { examples } from "../support/manual.ts";
import { tree } from "../support/tree.ts";

const sim = await startSimulator();
const replies = createServer();
await once(replies.listen(0, "127.0.0.1"), "listening");

const HOME = tree({ "bin/caretgate": `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n` });
const env = {
  HOME,
  PATH: [join(HOME, "bin"), dirname(process.execPath), process.env.PATH].join(delimiter),
  CURSOR_BACKEND_URL: sim.url,
  CURSOR_API_KEY: "cursor-key",
  CARETGATE_PORT: String(await freePort()),
  CARETGATE_AGENTS: join(HOME, "agents"),
  CARETGATE_SECRET: "a secret that is long enough to be accepted",
  HOOK_SECRET: Buffer.from("the secret of the webhook channel").toString("base64"),
  KEY: "",
};
const gateway = { url: `http://127.0.0.1:${env.CARETGATE_PORT}`, apiKey: "" };
const api = sessionsClient(gateway);

const onGateway = (code) => code.replaceAll("http://127.0.0.1:4747", gateway.url);
const linesOf = (code, pattern) =>
  code
    .split("\n")
    .filter((line) => pattern.test(line))
    .join("\n");

/** Runs lines of shell, each of which must succeed, and gives what they printed. */
async function shell(code) {
  const { exitCode, stdout, stderr } = await execa("bash", ["-eo", "pipefail", "-c", onGateway(code)], isolated(env));
  expect(exitCode, stdout + stderr).toBe(0);
  return stdout;
}

function node(code) {
  tree({ "example.mts": onGateway(code) }, HOME);
  return shell("node example.mts");
}

/** Has the model call a tool, and say what it returned. */
const callTool = (name, args) => async (run) => run.text((await run.call([{ name, args }]))[0].text);

let firstRun = "";

beforeAll(async () => {
  chmodSync(join(HOME, "bin/caretgate"), 0o755);
  mkdirSync(join(HOME, "node_modules"));
  symlinkSync(ROOT, join(HOME, "node_modules/caretgate"));
  for (const name of ["openai", "@google", "standardwebhooks"])
    symlinkSync(join(ROOT, "node_modules", name), join(HOME, "node_modules", name));

  sim.script = callTool("get_time", {});
  firstRun = await shell(examples("docs/agents.md#make-and-run-one")[0]);

  const replyUrl = `http://127.0.0.1:${replies.address().port}`;
  const files = {
    ".caretgate/config.yaml": examples("docs/models.md#your-own-aliases")[0],
    "agents/helper/tools/notify.ts": examples("docs/agents.md#tools")[0],
    "agents/reviewer/instructions.md": "Review changes.",
    "agents/reviewer/agent.ts": examples("docs/ci.md#agents-in-ci")[0],
    "agents/triage/instructions.md": "Triage tickets.",
    "agents/triage/channels/hook.ts": examples("docs/channels.md#webhooks")[0].replace(/https:[^"]+/, replyUrl),
  };
  tree(files, HOME);
  await shell(linesOf(examples("README.md#caretgate")[1], /^caretgate /));
  env.KEY = gateway.apiKey = await shell("caretgate key");
});

beforeEach(() => {
  sim.reset();
  sim.script = async (run) => run.text("Hi there.");
});

afterAll(async () => {
  for (const { pid } of runningGateways(join(HOME, ".caretgate"))) process.kill(pid, "SIGKILL");
  replies.close();
  await sim.close();
});

test("every command has a row in the table of commands, and every flag is on some page", async () => {
  const read = (path) => readFileSync(join(ROOT, path), "utf8");
  const manual = globSync("docs/*.md", { cwd: ROOT }).map(read).join("");
  const names = linesOf(read("docs/configuration.md"), /^\| `caretgate /).replace(/ \| .*/g, "");
  const modules = await Promise.all(globSync(join(ROOT, "src/cli/commands/*.ts")).map((path) => import(path)));
  const commands = modules.flatMap(Object.values).filter((value) => value instanceof Command);
  const flags = commands.flatMap((command) => [command, ...command.commands]).flatMap(({ options }) => options);

  expect(commands).toHaveLength(modules.length);
  expect(commands.map((command) => command.name()).filter((name) => !RegExp(`\\b${name}\\b`).test(names))).toEqual([]);
  expect(flags.filter(({ hidden, long }) => !hidden && !manual.includes(long)).map(({ long }) => long)).toEqual([]);
});

test("start the gateway and connect a client", () => {
  expect(readFileSync(join(HOME, ".codex/config.toml"), "utf8")).toContain(`${gateway.url}/v1`);
});

test("send a request", async () => {
  expect(JSON.parse(await shell(examples("docs/api.md#api")[0])).choices[0].message.content).toBe("Hi there.");
  expect(await node(examples("docs/api.md#gemini")[0])).toBe("Hi there.");
});

test("call a tool, in one run", async () => {
  sim.script = callTool("weather", { city: "Oslo" });
  tree({ "weather.mjs": examples("docs/api.md#call-a-tool")[0] }, HOME);
  expect(await shell("caretgate exec -- node weather.mjs")).toBe("It is 3 °C in Oslo.");
  expect(sim.runs).toHaveLength(1);
});

test("choose a variant of a model", async () => {
  expect(JSON.parse(await shell(examples("docs/models.md#the-context-window")[0])).context_window).toBe(1_000_000);
  expect((await api.get("/v1/models/opus-large")).context_window).toBe(1_000_000);
});

test("see what it cost, and give a tool a key with a budget", async () => {
  expect(await shell(examples("docs/costs.md#costs-keys-and-budgets")[0])).toMatch(/^total /m);
  expect(await shell(examples("docs/costs.md#named-keys")[0])).toMatch(/^notebook .*\$5\.00/m);
});

test("add a person", async () => {
  tree({ "cursor-key.txt": "her-cursor-key\n" }, HOME);
  const lines = linesOf(examples("docs/teams.md#people")[0], /^caretgate /);
  const [apiKey] = /\S{30,}/.exec(await shell(lines));
  const { agents } = await sessionsClient({ ...gateway, apiKey }).get("/v1/agents");
  expect(agents.map(({ name }) => name)).toEqual(["helper"]);
});

test("make an agent, run it and test it", async () => {
  expect(firstRun).toMatch(/\d:\d\d:\d\d UTC/);
  tree({ "agents/helper/agent.test.mts": examples("docs/agents.md#testing")[0] }, HOME);
  expect(await shell("node --test agents/helper/agent.test.mts")).toMatch(/pass 1$/m);
});

test("start a session over HTTP, and in a program", async () => {
  expect(JSON.parse(await shell(examples("docs/sessions.md#sessions")[0])).answer).toBe("Hi there.");
  expect(await node(examples("docs/sessions.md#in-your-own-process")[0])).toMatch(/^completed Hi there\.$/m);
});

test("decide an approval", async () => {
  sim.script = callTool("notify", { session: "ses_other", text: "Done." });
  const turn = await api.start("helper");
  const { id } = await api.approval(turn);
  expect(
    await shell(examples("docs/approvals.md#approvals")[0].replace("approvals/apr_…", `approvals/${id}`)),
  ).toContain(id);
  expect((await api.settled(turn)).answer).toContain("Open a pull request instead.");
});

test("review a change in CI", async () => {
  sim.script = async (run) => run.text(JSON.stringify({ approve: run.prompt.text.includes("+added"), problems: [] }));
  const lines = linesOf(examples("docs/ci.md#agents-in-ci")[1], /^(?!export)/);
  expect(await shell(`git() { echo +added; }\n${lines}`)).toBe("true");
});

test("reach an agent by a webhook, and as a model", async () => {
  const reply = once(replies, "request");
  await node(examples("docs/channels.md#webhooks")[1]);
  const [request, response] = await reply;
  expect(await json(request)).toMatchObject({ type: "turn.settled", data: { key: "ticket-41", answer: "Hi there." } });
  response.end();

  expect(await node(examples("docs/protocols.md#as-a-model")[0])).toBe("Hi there.");
});

test("check the set-up", async () => {
  expect(await shell(linesOf(examples("docs/doctor.md#the-doctor")[0], /^caretgate doctor +#/))).toMatch(
    /^Agents +ok/m,
  );
});
