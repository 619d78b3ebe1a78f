// Uses a built release as people would, and keeps what it stored for suite.ts:
//
//   node test/release/record.ts FOLDER
//
// FOLDER is a built checkout or an installed package. A recording never changes once it is committed.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { execa } from "execa";
import { startSimulator } from "../../src/simulator/index.ts";
import { startPostgres } from "../cluster/postgres.ts";
import { isolated, listening, printed, ROOT } from "../support/command.ts";
import { type Engine, postgres, sqlite } from "./databases.ts";
import { pathOf, readFolder, withPlaceholders } from "./recording.ts";
import { client, FOLLOW_UP, historyOf, SECRET, script } from "./scenario.ts";

const FILES = {
  "data/config.yaml": "models:\n  aliases:\n    house-model: sim-plain\n",
  "agents/clerk/instructions.md": "Keep the notes.\n",
  "agents/clerk/files/notes.txt": "seed\n",
  // A restored recording is up to two days old.
  "agents/clerk/agent.ts": "export default { limits: { approvalTimeoutMs: 7 * 86_400_000 } };\n",
  "agents/clerk/tools/note.ts": `import { appendFileSync } from "node:fs";
import { defineTool } from "caretgate";
import { z } from "zod";

export default defineTool({
  description: "Adds a line to the notes.",
  inputSchema: z.object({ text: z.string() }),
  needsApproval: true,
  execute({ text }, ctx) {
    appendFileSync(ctx.workspace + "/notes.txt", text + "\\n");
    return "Noted.";
  },
});
`,
};

const model = "house-model";
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const CITY = { type: "object", properties: { city: { type: "string" } } };
const CHAT_TOOLS = [{ type: "function", function: { name: "lookup", parameters: CITY } }];
const user = (content) => ({ role: "user", content });
const text = (text) => ({ type: "text", text });
const reminder = (words) => text(`<system-reminder>\n${words}\n</system-reminder>`);

/** A client that resends its whole history. `answer` gives the messages that answer a reply's calls, if it has any. */
async function converse(api, path, body, { replyOf, answer }) {
  const messages = [...body.messages];
  for (;;) {
    const reply = replyOf((await api.ask(path, { model, ...body, messages })).body);
    const results = answer(reply);
    messages.push(reply, ...results);
    if (results.length === 0) return { path, followUp: { model, ...body, messages: [...messages, user(FOLLOW_UP)] } };
  }
}

const chat = (api, body) =>
  converse(api, "/v1/chat/completions", body, {
    replyOf: ({ choices }) => choices[0].message,
    answer: ({ tool_calls = [] }) =>
      tool_calls.map(({ id }, index) => ({ role: "tool", tool_call_id: id, content: `${20 + index} °C` })).reverse(),
  });

const messages = (api, body) =>
  converse(
    api,
    "/v1/messages",
    { max_tokens: 1000, system: "Be brief.", ...body },
    {
      replyOf: ({ role, content }) => ({ role, content }),
      answer({ content }) {
        const results = content
          .filter(({ type }) => type === "tool_use")
          .map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "No such city.", is_error: true }));
        return results.length > 0 ? [user([...results, reminder("The list of tasks is empty.")])] : [];
      },
    },
  );

/** Each holds a conversation, and gives the request that would go on with it. */
const CONVERSATIONS = {
  async "a plain chat"(api) {
    const { followUp } = await chat(api, {
      messages: [{ role: "system", content: "Be brief." }, user("Grüß \0 dich 👋")],
    });
    const picture = { type: "image_url", image_url: { url: `data:image/png;base64,${PNG}` } };
    const second = [{ role: "system", content: "Whisper." }, user([text("What's this?"), picture])];
    return chat(api, { messages: [...followUp.messages.slice(0, -1), ...second] });
  },

  "a tool loop": (api) => chat(api, { tools: CHAT_TOOLS, messages: [user("Look up Paris and Rome.")] }),

  "another gateway's call ids"(api) {
    const call = { id: "call_0", type: "function", function: { name: "lookup", arguments: '{"city": "Oslo"}' } };
    const history = [
      user("Is it cold in Oslo?"),
      { role: "assistant", content: "Checking. ", tool_calls: [call] },
      { role: "tool", tool_call_id: call.id, content: "-3 °C" },
    ];
    return chat(api, { tools: CHAT_TOOLS, messages: history });
  },

  "a system reminder in a user message": (api) =>
    messages(api, { messages: [user([reminder("The project uses tabs."), text("Hello.")])] }),

  "a system reminder beside a failed result": (api) =>
    messages(api, { tools: [{ name: "lookup", input_schema: CITY }], messages: [user("Look up Atlantis.")] }),

  async "a chain of responses"(api) {
    const path = "/v1/responses";
    const body = { model, instructions: "Be brief.", tools: [{ type: "function", name: "lookup", parameters: CITY }] };
    const first = await api.post(path, { ...body, input: "Look up Lima." });
    const input = [{ type: "function_call_output", call_id: first.output.at(-1).call_id, output: "19 °C" }];
    const second = await api.post(path, { ...body, input, previous_response_id: first.id });
    return {
      path,
      followUp: { ...body, input: FOLLOW_UP, previous_response_id: second.id },
      responses: [first, second],
    };
  },
};

async function recordSessions(api, simulator) {
  const start = (message, more = {}) => api.post("/v1/sessions", { agent: "clerk", message, ...more });
  const send = ({ id }, message) => api.post(`/v1/sessions/${id}/messages`, { message, ifBusy: "queue" });

  const finished = await start("Note down first. Run `echo second >> notes.txt`.", { key: "ledger" });
  for (const index of [0, 1]) {
    const { approvalId } = await api.event(finished, "approval.requested", index);
    await api.post(`/v1/approvals/${approvalId}`, { decision: "allow" });
  }
  assert.equal((await api.event(finished, "turn.settled")).outcome, "completed");
  const history = historyOf(simulator.runs.at(-1));

  const greeted = await start("Hello.", { history: [user("Earlier."), { role: "assistant", content: "Quite." }] });
  await api.event(greeted, "turn.settled");
  const waiting = [await send(greeted, "Note down approved."), await start("Run `echo approved >> notes.txt`.")];
  for (const turn of waiting) await api.event(turn, "approval.requested");

  const running = await start("Take your time.");
  await api.event(running, "text");
  const queued = await send(running, FOLLOW_UP);

  const described = async (turn) => ({
    ...turn,
    info: await api.get(`/v1/sessions/${turn.id}`),
    events: await api.events(turn),
  });
  return {
    finished: { ...(await described(finished)), history },
    waiting: await Promise.all(waiting.map(described)),
    queued: await described(queued),
    approvals: (await api.get("/v1/approvals")).approvals,
  };
}

/** Gives the text of the recording's two files. */
async function record(bin: string, engine: Engine) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "caretgate-record-")));
  const simulator = await startSimulator({
    script(run) {
      run.window = 123_000;
      return script(run);
    },
  });
  const children = [];
  try {
    const site = { dataDir: join(home, "data"), agentsDir: join(home, "agents"), cursorUrl: simulator.url };
    for (const [path, content] of Object.entries(FILES)) {
      mkdirSync(dirname(join(home, path)), { recursive: true });
      writeFileSync(join(home, path), content);
    }
    const database = await engine.create(site.dataDir);
    const env = {
      HOME: home,
      TZ: "UTC",
      CURSOR_BACKEND_URL: simulator.url,
      CURSOR_WEBSITE_URL: simulator.url,
      NO_OPEN_BROWSER: "1",
      CARETGATE_DATA_DIR: site.dataDir,
      CARETGATE_SECRET: SECRET,
      ...database.env,
    };
    const caretgate = (args, input = "") => {
      const child = execa(process.execPath, [bin, ...args], { ...isolated(env), stdin: undefined, input });
      children.push(child);
      return child;
    };
    const outputOf = async (child) => {
      const { exitCode, stdout, stderr } = await child;
      assert.equal(exitCode, 0, stderr);
      return stdout;
    };

    const login = caretgate(["login"]);
    await fetch(/http:\S+/.exec(await printed(login, /http:\S+\s/))[0]);
    await outputOf(login);
    const allowances = ["--agents", "clerk", "--rate-limit", "600", "--daily-tokens", "5000000"];
    const keys = {
      owner: await outputOf(caretgate(["key"])),
      ada: await outputOf(caretgate(["users", "add", "ada", ...allowances], "dummy-cursor-key-of-ada")),
    };

    const conversations = { sdk: [], direct: [] };
    let sessions: object;
    // Hosted sessions come last, so that no later start takes up what they leave.
    for (const backend of ["direct", "sdk"]) {
      const flags = ["--port", "0", "--backend", backend, ...(backend === "sdk" ? ["--agents", site.agentsDir] : [])];
      const { child, baseUrl } = await listening(caretgate(["serve", ...flags]));
      const hold = async (person, name) => {
        const conversation = await CONVERSATIONS[name](client(baseUrl, keys[person]));
        const run = simulator.runs.at(-1);
        conversations[backend].push({ name, person, cursorKey: run.apiKey, ...conversation, history: historyOf(run) });
      };
      for (const name of Object.keys(CONVERSATIONS)) await hold("owner", name);
      await hold("ada", "a tool loop");
      if (backend === "sdk") sessions = await recordSessions(client(baseUrl, keys.owner), simulator);
      child.kill("SIGINT");
      await outputOf(child);
    }
    for (const run of simulator.runs) assert.ifError(run.error);

    const recording = {
      recordedAt: Date.now(),
      keys,
      contextWindow: { model: "sim-plain", size: 123_000 },
      usage: JSON.parse(await outputOf(caretgate(["usage", "--json"]))),
      usageOfAda: JSON.parse(await outputOf(caretgate(["usage", "--json", "--user", "ada"]))),
      conversations,
      sessions,
      dataFolder: readFolder(site.dataDir),
      agentsFolder: readFolder(site.agentsDir),
    };
    const files = {
      [`${engine.name}.json`]: withPlaceholders(JSON.stringify(recording), site),
      [`${engine.name}.sql`]: withPlaceholders(await database.dump(), site),
    };
    const written = Object.values(files).join().toLowerCase();
    for (const path of [home, dirname(bin)]) {
      const traces = [path.toLowerCase(), Buffer.from(path).toString("hex")];
      assert(!traces.some((trace) => written.includes(trace)), `The recording would hold the path ${path}.`);
    }
    return files;
  } finally {
    for (const child of children) child.kill();
    await Promise.all(children);
    await simulator.close();
    rmSync(home, { recursive: true });
  }
}

const [release] = process.argv.slice(2);
assert(release, "Name the folder of a built release.");
const { version, bin } = JSON.parse(readFileSync(join(release, "package.json"), "utf8"));
assert(!existsSync(pathOf(version)), `There is a recording of ${version} already.`);

const server = await startPostgres();
try {
  const command = resolve(release, bin.caretgate);
  const files = { ...(await record(command, sqlite)), ...(await record(command, postgres(server))) };
  mkdirSync(pathOf(version));
  for (const [name, content] of Object.entries(files)) writeFileSync(pathOf(version, name), content);
  await execa("biome", ["format", "--write", pathOf(version)], { cwd: ROOT, preferLocal: true });
  console.log(`Recorded ${version} in ${pathOf(version)}.`);
} finally {
  await server.remove();
}
