// Costs and named keys, through the built command.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { NOTE, sessionsClient, toolFile } from "../support/agents.ts";
import { caretgate, scratchDir, serveScript } from "../support/command.ts";
import { tree } from "../support/tree.ts";

const AGENTS = {
  "lead/instructions.md": "Lead.",
  "lead/agent.ts": 'export default { model: "claude-opus-4-6" };',
  "lead/subagents/helper/instructions.md": "Help.",
  "lead/subagents/helper/agent.ts": 'export default { model: "claude-haiku-4-5" };',
  "careful/instructions.md": "Take care.",
  "careful/agent.ts": 'export default { model: "claude-haiku-4-5", limits: { dailyDollars: 0.25 } };',
  "careful/tools/note.ts": toolFile(NOTE, "needsApproval: true,"),
};

async function script(run) {
  const { text } = run.prompt;
  const cached = text.includes("cached") ? { cacheRead: 80_000, cacheWrite: 10_000 } : {};
  run.usage = { input: 100_000, output: 2000, ...cached };
  const [tool] = run.tools;
  if (tool) await run.call([{ name: tool.name, args: tool.name === "helper" ? { task: "Go" } : { text: "a" } }]);
  if (text.includes("billed")) run.cost = { rawCostCents: 41, chargedCents: 12 };
  run.text("Done.");
}

async function start(more = {}) {
  const served = await serveScript(script, { HOME: scratchDir(), CARETGATE_AGENTS: tree(AGENTS), ...more });
  const url = new URL(served.baseUrl).origin;
  const run = (...args) => caretgate(args, served.env);
  const output = async (...args) => {
    const { stdout, stderr, exitCode } = await run(...args);
    expect(exitCode, stderr).toBe(0);
    return stdout;
  };
  const as = (apiKey) => {
    const api = sessionsClient({ url, apiKey });
    const chat = (model, ...contents) => {
      const messages = contents.map((content, at) => ({ role: at % 2 ? "assistant" : "user", content }));
      return api.request("POST", "/v1/chat/completions", { model, messages });
    };
    return { ...api, chat };
  };
  return { ...served, run, output, as, owner: as(served.apiKey) };
}

test.for(["sdk", "direct"])(
  "worked examples agree to the cent in the table, JSON, CSV and metrics on %s",
  async (backend) => {
    const { simulator, output, owner } = await start({ CARETGATE_BACKEND: backend });
    simulator.allowsUsage = true;
    // 100,000 x $3 + 2,000 x $15 = $0.33, in a rebuild.
    await owner.chat("claude-sonnet-4", "Hello", "From elsewhere", "Go on");
    // 10,000 x $3 + 80,000 x $0.30 + 10,000 x $3.75 + 2,000 x $15 = $0.1215.
    await owner.chat("claude-sonnet-4-6", "cached");
    // It would be estimated at $0.55.
    await owner.chat("claude-opus-4-5", "billed");
    await owner.chat("auto", "Hello");
    await owner.chat("=cmd()", "Hello");
    // Two steps at $5 and $25 are $1.10, and the subagent's one at $1 and $5 is $0.11.
    const turn = await owner.start("lead");
    await owner.settled(turn);
    expect(await owner.session(turn)).toMatchObject({ cost: 1.21, unpricedTokens: 0, charged: null });

    const expected = {
      "=cmd()": 0,
      "claude-haiku-4-5": 0.11,
      "claude-opus-4-5": 0.41,
      "claude-opus-4-6": 1.1,
      "claude-sonnet-4": 0.33,
      "claude-sonnet-4-6": 0.1215,
      default: null,
    };
    const json = async (...flags) => JSON.parse(await output("usage", "--json", ...flags));
    const costs = (rows, by) => Object.fromEntries(rows.map((row) => [row[by], row.cost]));
    await vi.waitFor(async () => expect(costs(await json(), "model")).toEqual(expected), {
      timeout: 60_000,
      interval: 1000,
    });
    expect(costs(await json("--by", "agent"), "agent")).toEqual({ lead: 1.21, null: 0.8615 });
    expect(await json("--until", "1h")).toEqual([]);

    const [header, ...lines] = (await output("usage", "--csv", "--by", "model"))
      .split("\n")
      .map((line) => line.split(","));
    expect(lines.map((cells) => [cells[0], cells[header.indexOf("cost")]])).toEqual(
      Object.entries(expected).map(([model, cost]) => [model.replace("=", "'="), String(cost ?? "")]),
    );

    const metrics = await (await owner.request("GET", "/metrics")).text();
    const gauges = Array.from(metrics.matchAll(/^caretgate_cost_dollars\{model="(.+)"\} (.+)$/gm));
    expect(Object.fromEntries(gauges.map(([, model, value]) => [model, Number(Number(value).toFixed(6))]))).toEqual(
      Object.fromEntries(Object.entries(expected).filter(([, cost]) => cost)),
    );
    expect(metrics).toContain('caretgate_charged_dollars_total{model="claude-opus-4-5"} 0.12');
    expect(metrics).toContain('caretgate_unpriced_tokens{model="default"} 102000');

    const table = await output("usage");
    expect(table).toMatch(/ default .* unknown +102,000 +unknown$/m);
    expect(table).toMatch(/^total .* \$2\.07 +102,000 +\$0\.12$/m);
    expect(table).toMatch(/^unknown_history +1 +100,000 +\$0\.33 +0$/m);
    expect(table).toContain("It is not a bill");
  },
);

test("a named key reaches models and its own agents, and nothing else", async () => {
  const { env, run, output, as, owner } = await start();
  const secret = await output("keys", "add", "Bot", "--agents", "careful", "--daily-dollars", "$5", "--expires", "30d");
  const [bot, plain] = [as(secret), as(await output("keys", "add", "plain"))];
  expect((await run("keys", "add", "bot")).stderr).toContain("There is a key bot already");
  expect((await run("keys", "add", "x", "--daily-dollars", "1,5")).stderr).toContain("such as 20 or 2.50");
  expect((await plain.chat("haiku", "Hello")).status).toBe(200);

  const turn = await bot.start("careful");
  const approval = await owner.approval(turn);
  const other = await owner.start("lead");
  const status = async (api, line, body) => (await api.request(...line.split(" "), body)).status;
  for (const line of ["GET /v1/approvals", "GET /metrics", "GET /console/api/status", "POST /console/api/tickets"])
    expect([line, await status(bot, line)]).toEqual([line, 403]);
  expect(await status(bot, `POST /v1/approvals/${approval.id}`, { decision: "allow" })).toBe(403);
  expect(await status(bot, "POST /console/api/sign-in", { key: secret })).toBe(403);
  expect(await status(bot, "POST /v1/sessions", { agent: "lead", message: "Go" })).toBe(403);
  expect(await status(bot, `GET /v1/sessions/${other.id}/events`)).toBe(404);
  expect(await status(plain, "GET /v1/sessions")).toBe(403);
  expect((await bot.get("/v1/sessions")).sessions).toMatchObject([{ id: turn.id }]);
  expect((await bot.get("/v1/agents")).agents).toMatchObject([{ name: "careful" }]);

  await owner.decide(approval, "allow");
  expect(await bot.settled(turn)).toMatchObject({ outcome: "completed" });
  expect(await output("keys", "list")).toMatch(
    /^bot +owner +any +careful +- +- +\$5\.00 +- +\$0\.22 +\$0\.22 +\d{4}-/m,
  );

  const second = await bot.send(turn, "Again");
  const waiting = await owner.approval(second);
  await output("keys", "remove", "bot");
  expect(await status(bot, "GET /v1/models")).toBe(401);
  await owner.decide(waiting, "allow");
  expect((await owner.settled(second)).error.message).toBe('The key "bot" has been removed.');

  await output("keys", "update", "plain", "--expires", "1ms");
  expect((await (await plain.chat("haiku", "Hello")).json()).error.message).toContain("has expired");
  for (const file of ["caretgate.db", "caretgate.db-wal"])
    expect(readFileSync(join(env.HOME, ".caretgate", file)).includes(secret)).toBe(false);
});

test("the commands take back what they print, and say what a flag came to", async () => {
  const { run, output, as, owner } = await start({ CARETGATE_SECRET: "secret" });
  await output("users", "add", "alice");
  const [own, hers] = await Promise.all([
    run("keys", "add", "tool", "--models", "Any", "--agents", "none", "--expires", "2099-03-01"),
    run("keys", "add", "hers", "--user", "alice", "--models", "claude-*"),
  ]);
  expect(own.stderr).toContain("Its expiry is 2099-03-02 00:00.");
  expect(hers.stderr).toContain('"claude-*" is not read as a pattern');
  expect((await as(own.stdout).chat("haiku", "Hello")).status).toBe(200);
  expect((await as(own.stdout).request("GET", "/v1/agents")).status).toBe(403);
  await as(hers.stdout).chat("haiku", "Hello");
  expect((await owner.request("POST", "/v1/agents/lead/tools/absent", { model: "an argument" })).status).toBe(404);

  const [byKey, byMonth, past, empty, elsewhere] = await Promise.all([
    output("usage", "--json", "--by", "key", "--key", "alice/hers"),
    output("usage", "--json", "--by", "month,model"),
    output("usage", "--until", "2020-01-31", "--key", "tool"),
    run("usage", "--key", ""),
    run("keys", "remove", "hers"),
  ]);
  expect(JSON.parse(byKey)).toMatchObject([{ key: "alice/hers", requests: 1 }]);
  const month = expect.stringMatching(/^\d{4}-\d\d$/);
  expect(JSON.parse(byMonth)).toMatchObject(
    ["claude-haiku-4-5", "haiku", "unknown"].map((model) => ({ month, model })),
  );
  expect(past).toMatch(/^No requests with the key tool since 1\/2\/2020.* and before 2\/1\/2020/);
  expect(empty.stderr).toContain("--key must be a key's name");
  expect(elsewhere.stderr).toContain("give --user alice");
});

test("an agent's budget holds over all of its sessions", async () => {
  const { owner } = await start();
  for (const outcome of ["completed", "completed"]) {
    const turn = await owner.start("careful");
    await owner.decide(await owner.approval(turn), "allow");
    expect(await owner.settled(turn)).toMatchObject({ outcome });
  }
  expect((await owner.settled(await owner.start("careful"))).error).toMatchObject({
    code: "breaker",
    message: expect.stringMatching(/daily budget of the agent "careful".*limits.dailyDollars/),
  });
  expect(await owner.settled(await owner.start("lead"))).toMatchObject({ outcome: "completed" });
});
