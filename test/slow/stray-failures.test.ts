// Failures that users' code leaves unhandled. Each would end a process, so each test has one of its own.
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { expect, test } from "vitest";
import { sessionsClient, toolFile } from "../support/agents.ts";
import { caretgate, isolated, ROOT, scratchDir, serveScript } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";

const FAILURE = 'Object.assign(new Error("PRIVATE\\n    at PRIVATE"), { headers: "PRIVATE" })';
const REJECT = `Promise.reject(${FAILURE});`;
const agentWith = (files) => tree({ "instructions.md": "Be brief.", ...files }, join(tree({}), "bot"));
const unhandledIn = (file) => `${file} left a failure unhandled`;

const TOOLS = {
  rejection: REJECT,
  text: 'Promise.reject("PRIVATE");',
  timer: `setTimeout(() => { throw ${FAILURE}; });`,
  emitter: '(await import("node:fs")).createReadStream(ctx.workspace + "/PRIVATE");',
  send: 'ctx.send("ses_none", "PRIVATE");',
  abort: 'ctx.signal.addEventListener("abort", () => Promise.reject("PRIVATE"));',
};

test("serve logs what tools, hooks, policies and top-level code leave unhandled, and goes on", async () => {
  const tools = Object.entries(TOOLS).map(([name, body]) => [`tools/${name}.ts`, toolFile(`${body} return "ok";`)]);
  const dir = agentWith({
    ...Object.fromEntries(tools),
    "tools/approval.ts": toolFile('return "ok";', `needsApproval() { ${REJECT} return false; },`),
    "tools/top.ts": `${REJECT} ${toolFile('return "ok";')}`,
    "agent.ts": `export default { hooks: { onEvent() { ${REJECT} throw ${FAILURE}; } } };`,
    "policy.ts": `export default { beforeTool() { ${REJECT} } };`,
  });
  const server = `export default { beforeModel({ agent }) { ${REJECT} if (!agent) throw ${FAILURE}; } };`;
  const policy = join(tree({ "server.ts": server }), "server.ts");
  const names = [...Object.keys(TOOLS), "approval", "top"];
  const { child, baseUrl, apiKey } = await serveScript(
    async (run) => run.text((await run.call(names.map((name) => ({ name })))).map(({ text }) => text).join()),
    { CARETGATE_AGENTS: join(dir, ".."), CARETGATE_POLICY: policy },
  );
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  const api = sessionsClient({ url: new URL(baseUrl).origin, apiKey });

  const chat = { model: "auto", messages: [{ role: "user", content: "Go" }] };
  expect((await api.request("POST", "/v1/chat/completions", chat)).status).toBe(403);
  await until(() => expect(log).toContain(unhandledIn(policy)));
  expect((await api.settled(await api.start("bot"))).text).toBe(names.map(() => "ok").join());
  await until(() => expect(log).toContain(unhandledIn("abort.ts")));
  expect((await api.request("GET", "/healthz")).status).toBe(200);

  child.kill();
  const { stderr, exitCode } = await child;
  expect(exitCode).toBe(0);
  for (const name of [...names, "agent", "policy"]) expect(stderr).toContain(unhandledIn(`/${name}.ts`));
  expect(stderr).toMatch(/at .*timer\.ts\S*:\d+/);
  expect(stderr).toContain("ENOENT");
  expect(stderr).not.toContain("PRIVATE");
});

test("run finishes its turn, and check counts the failure as a mistake", async () => {
  const dir = agentWith({ "agent.ts": `${REJECT} await new Promise(setImmediate); export default {};` });
  const reported = expect.stringContaining(unhandledIn("agent.ts"));
  expect(await caretgate(["run", dir, "Hello", "--demo"])).toMatchObject({ exitCode: 0, stderr: reported });
  expect(await caretgate(["check", dir])).toMatchObject({ exitCode: 1, stderr: reported });
});

test("the gateway that launch starts goes on, and keeps its errors in a file", async () => {
  const HOME = tree({ "policy.ts": `export default { beforeModel() { ${REJECT} } };` });
  const client = `#!${process.execPath}
    fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", {
      method: "POST",
      headers: { "x-api-key": process.env.ANTHROPIC_AUTH_TOKEN },
      body: JSON.stringify({ model: "auto", max_tokens: 100, messages: [{ role: "user", content: "Go" }] }),
    }).then(({ status }) => console.log(status));`;
  writeFileSync(join(HOME, "claude"), client, { mode: 0o755 });
  const env = { HOME, PATH: HOME + delimiter + process.env.PATH, CARETGATE_POLICY: join(HOME, "policy.ts") };
  const file = join(HOME, ".caretgate/launch.log");
  expect(await caretgate(["launch", "claude", "--demo"], env)).toMatchObject({
    exitCode: 0,
    stdout: "200",
    stderr: `caretgate: the gateway logged errors in ${file}`,
  });
  expect(readFileSync(file, "utf8")).toContain(unhandledIn("policy.ts"));
});

/** Runs a program that embeds Caretgate and calls a careless tool. `before` and `after` are its own code. */
function embed({ before = "", after = "", flags = [] }) {
  const dir = agentWith({ "tools/careless.ts": toolFile(`${TOOLS.rejection} ${TOOLS.timer}`) });
  const program = `
    import { createCaretgate } from ${JSON.stringify(pathToFileURL(join(ROOT, "dist/index.js")).href)};
    ${before}
    const options = ${JSON.stringify({ agents: join(dir, ".."), dataDir: scratchDir(), demo: true })};
    const caretgate = await createCaretgate(options);
    await caretgate.sessions.callTool("bot", "careless");
    await new Promise((resolve) => setTimeout(resolve));
    await caretgate.close();
    console.log("survived");
    ${after}`;
  return execa(process.execPath, [...flags, join(tree({ "main.mjs": program }), "main.mjs")], isolated());
}

const OWN_REJECTION = 'Promise.reject(new Error("its own"));';
const OWN_THROW = 'setTimeout(() => { throw new Error("its own"); });';
const exitOn = (event) => `process.on("${event}", (error) => { console.error(error); process.exit(9); });`;

test.for([
  ["rejection ends it", { after: OWN_REJECTION }, 1],
  ["throw ends it", { after: OWN_THROW }, 1],
  ["rejection reaches its listener", { before: exitOn("unhandledRejection"), after: OWN_REJECTION }, 9],
  ["throw reaches its listener", { before: exitOn("uncaughtException"), after: OWN_THROW }, 9],
  ["rejection obeys Node's flag", { after: OWN_REJECTION, flags: ["--unhandled-rejections=warn"] }, 0],
])("an embedding program outlives an agent's failures, and its own %s", async ([, program, exitCode]) => {
  const result = await embed(program);
  expect(result).toMatchObject({ stdout: "survived", exitCode });
  expect(result.stderr).toContain(unhandledIn("careless.ts"));
  expect(result.stderr).toContain("Error: its own");
});

test("the guard outlasts a package that puts back the process.emit that it saw first", async () => {
  const { stdout, exitCode } = await embed({
    before: "const { emit } = process;",
    after: `process.emit = emit;
      const second = await createCaretgate(options);
      await second.sessions.callTool("bot", "careless");
      await second.close();`,
  });
  expect([stdout, exitCode]).toEqual(["survived", 0]);
});
