// What users stored with any release opens, whole, in this version. It knows only the built command and its HTTP API.
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { caretgate, scratchDir, serve } from "../support/command.ts";
import type { Engine } from "./databases.ts";
import { restore, VERSIONS } from "./recording.ts";
import { client, FOLLOW_UP, FOLLOW_UP_REPLY, historyOf, SECRET, script } from "./scenario.ts";

const FOLLOWED_UP = [`user: ${FOLLOW_UP}`, `assistant: ${FOLLOW_UP_REPLY}`];

async function outputOf(args, env) {
  const { exitCode, stdout, stderr } = await caretgate(args, env);
  expect(exitCode, stderr).toBe(0);
  return stdout;
}

const notesOf = ({ info }) => readFileSync(join(info.workspace, "notes.txt"), "utf8");

export function releaseSuite(engine: Engine) {
  /** The gateway's key and the owner's Cursor credential are not in `env`: they come from the data folder. */
  async function open(version) {
    const simulator = await startSimulator({ script });
    onTestFinished(() => simulator.close());
    const site = { dataDir: realpathSync(scratchDir()), agentsDir: scratchDir(), cursorUrl: simulator.url };
    const { recording, database } = await restore(version, engine, site);
    const env = {
      TZ: "UTC",
      CURSOR_BACKEND_URL: simulator.url,
      CARETGATE_DATA_DIR: site.dataDir,
      CARETGATE_SECRET: SECRET,
      ...database.env,
    };
    async function start(...flags) {
      const { baseUrl } = await serve(flags, env);
      return (person) => client(baseUrl, recording.keys[person]);
    }
    const host = async () => (await start("--agents", site.agentsDir))("owner");
    return { recording, database, simulator, env, start, host };
  }

  describe.each(VERSIONS)(`what %s stored on ${engine.name}`, (version) => {
    test("is migrated to the schema of a new database, so no released migration has changed", async () => {
      const { database, env } = await open(version);
      const dataDir = scratchDir();
      const fresh = await engine.create(dataDir);
      await outputOf(["usage"], env);
      await outputOf(["usage"], { CARETGATE_DATA_DIR: dataDir, ...fresh.env });
      const schema = await fresh.dump({ schemaOnly: true });
      expect(schema).toContain("CREATE TABLE");
      expect(await database.dump({ schemaOnly: true })).toBe(schema);
    });

    test("keeps the gateway's key, the user, the ledger and the reported context window", async () => {
      const { recording, env, start } = await open(version);
      const owner = (await start())("owner");
      const { model, size } = recording.contextWindow;
      expect(await owner.get(`/v1/models/${model}`)).toMatchObject({ context_window: size });
      expect(await outputOf(["key"], env)).toBe(recording.keys.owner);
      expect(await outputOf(["users", "list"], env)).toMatch(/^ada +member +set +any +clerk +600 +5000000\b/m);
      expect(JSON.parse(await outputOf(["usage", "--json"], env))).toMatchObject(recording.usage);
      expect(JSON.parse(await outputOf(["usage", "--json", "--user", "ada"], env))).toMatchObject(recording.usageOfAda);
    });

    test("gives the ledger's entries an estimate once their model has a price", async () => {
      const { env } = await open(version);
      const usage = async (prices) =>
        JSON.parse(await outputOf(["usage", "--json", "--by", "model"], { ...env, CARETGATE_MODELS_PRICES: prices }));
      const before = (await usage("")).filter(({ inputTokens }) => inputTokens > 0);
      expect(new Set(before.map(({ cost }) => cost))).toEqual(new Set([null]));
      const plain = (await usage("{sim-plain: {input: 1000, output: 2000}}")).find(
        ({ model }) => model === "sim-plain",
      );
      expect(plain.cost).toBeCloseTo((plain.inputTokens + 2 * plain.outputTokens) / 1000, 9);
      expect(plain).toMatchObject({ unpricedTokens: 0, charged: null });
      expect(await outputOf(["usage", "--by", "agent"], env)).toMatch(/^clerk /m);
    });

    test.for(["sdk", "direct"])("continues each conversation on %s from its checkpoint", async (backend) => {
      const { recording, simulator, start } = await open(version);
      const as = await start("--backend", backend);
      const conversations = recording.conversations[backend];
      for (const { name, person, cursorKey, path, followUp, history, responses = [] } of conversations) {
        const label = `${name}, of ${person}`;
        for (const stored of responses) {
          // What the release left out, or null where a number is required, is filled in.
          expect.soft(await as(person).get(`${path}/${stored.id}`), label).toMatchObject({
            ...stored,
            temperature: stored.temperature ?? 1,
            top_p: stored.top_p ?? 1,
            completed_at: expect.any(Number),
            truncation: "disabled",
            usage: {
              ...stored.usage,
              input_tokens_details: { ...stored.usage.input_tokens_details, cache_write_tokens: 0 },
            },
          });
        }
        const { way, body } = await as(person).ask(path, followUp);
        const run = simulator.runs.at(-1);
        expect.soft(JSON.stringify(body), label).toContain(FOLLOW_UP_REPLY);
        expect.soft({ way, cursorKey: run.apiKey, sent: run.prompt.text, history: historyOf(run) }, label).toEqual({
          way: "checkpoint",
          cursorKey,
          sent: FOLLOW_UP,
          history: [...history, ...FOLLOWED_UP],
        });
      }
      expect(simulator.runs).toHaveLength(conversations.length);
    });

    test("continues a finished session from its checkpoint, by its key and in its workspace", async () => {
      const { recording, simulator, host } = await open(version);
      const { finished, queued } = recording.sessions;
      const api = await host();
      // The queued message runs by itself, and is out of the way after this.
      await api.event(queued, "turn.settled");
      expect(await api.get(`/v1/sessions/${finished.id}`)).toMatchObject(finished.info);
      expect(await api.events(finished)).toMatchObject(finished.events);

      const send = (message) => api.post("/v1/sessions", { agent: "clerk", key: finished.info.key, message });
      const turn = await send(FOLLOW_UP);
      expect(turn.id).toBe(finished.id);
      expect(await api.event(turn, "turn.settled")).toMatchObject({ outcome: "completed", text: FOLLOW_UP_REPLY });
      expect(historyOf(simulator.runs.at(-1))).toEqual([...finished.history, ...FOLLOWED_UP]);

      const next = await send("Run `cat notes.txt`.");
      await api.post(`/v1/approvals/${(await api.event(next, "approval.requested")).approvalId}`, {
        decision: "allow",
      });
      expect((await api.event(next, "tool.finished")).output).toContain("seed\nfirst\nsecond\n");
    });

    test("lets each waiting approval be allowed, and its call then runs once", async () => {
      const { recording, host } = await open(version);
      const { waiting, approvals } = recording.sessions;
      const api = await host();
      expect(await api.get("/v1/approvals")).toMatchObject({ approvals });
      for (const turn of waiting) {
        expect(await api.get(`/v1/sessions/${turn.id}`)).toMatchObject({ status: "waiting", title: turn.info.title });
        // The release added the cut run's usage as it stopped.
        expect(await api.events(turn)).toMatchObject([...turn.events, { type: "usage" }]);
        const approval = approvals.find(({ sessionId }) => sessionId === turn.id);
        await api.post(`/v1/approvals/${approval.id}`, { decision: "allow" });
        expect((await api.event(turn, "turn.settled")).outcome).toBe("completed");
        expect(notesOf(turn)).toBe("seed\napproved\n");
      }
      expect(await api.get("/v1/approvals")).toEqual({ approvals: [] });
    });

    test("runs the message that was queued, after the turn that the stop cut off", async () => {
      const { recording, simulator, host } = await open(version);
      const { queued } = recording.sessions;
      const api = await host();
      expect(await api.event(queued, "turn.settled")).toMatchObject({ outcome: "completed", text: FOLLOW_UP_REPLY });
      const events = await api.events(queued);
      expect(events.slice(0, queued.events.length)).toMatchObject(queued.events);
      expect(events.flatMap(({ outcome }) => outcome ?? [])).toEqual(["failed", "completed"]);
      expect(simulator.runs.map(({ shown }) => shown)).toEqual([
        expect.stringMatching(/Take your time.*On it.*And what now/s),
      ]);
    });
  });
}
