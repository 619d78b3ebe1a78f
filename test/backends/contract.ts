import { describe, expect, test } from "vitest";
import { inlineImage, textPart } from "../../src/core/transcript.ts";
import { failureContract } from "./contract-failures.ts";
import { searchContract } from "./contract-search.ts";
import { settingsContract } from "./contract-settings.ts";
import { CAN_ALL, type Can, finish, nextCalls, type Rig, result, resumeFrom, tool, user, WORDY } from "./rig.ts";

const PNG = Buffer.from("89504e470d0a1a0a00", "hex");
const IMAGE = inlineImage("image/png", PNG.toString("base64"));
const SHOWN_IMAGE = { mediaType: "image/png", data: PNG };
const say = (text) => (run) => run.text(text);

/** What every backend must do. */
export function backendContract(rig: Rig, differences: Partial<Can> = {}) {
  const can = { ...CAN_ALL, ...differences };

  describe("a turn", () => {
    test("streams reasoning and text, then usage, and ends once", async () => {
      const usage = { input: 1000, output: 20, cacheRead: 900, cacheWrite: 0, reasoning: 5 };
      const { events, all, seen } = await rig.play((run) => {
        run.usage = usage;
        run.window = 272_000;
        run.think("Hm.");
        run.text("One, ");
        run.text("two.");
      });
      expect(seen.prompt.text).toBe("Hello");
      expect(seen.rules).toEqual([]);
      expect(events.slice(0, 3)).toEqual([
        { type: "reasoning", text: "Hm." },
        { type: "text", text: "One, " },
        { type: "text", text: "two." },
      ]);
      expect([...all("usage"), ...all("total")].map((event) => event.usage)).toEqual(
        can.reportUsage ? [usage, usage] : [],
      );
      expect(all("context")).toEqual(can.reportUsage ? [{ type: "context", used: 1020, window: 272_000 }] : []);
      expect(all("completed")).toEqual([events.at(-1)]);
    });

    test(`each run's system prompt arrives unchanged, ${can.sendRules ? "as a rule" : "before the message"}`, async () => {
      for (const system of ["---\nname: a\n---\n\n Be brief.\r\n|------|\n", "Another.", "é".repeat(51_200)]) {
        const { seen } = await rig.play(say("Yes."), { system });
        expect(seen.rules).toEqual(can.sendRules ? [system] : []);
        if (can.sendRules) expect(seen.prompt.text).toBe("Hello");
        else expect(seen.prompt.text.split(system)).toEqual([expect.any(String), expect.stringContaining("Hello")]);
      }
    });

    test("a 200 kB prompt and system prompt arrive whole", async () => {
      const [system, text] = [` ${"rule --- é\n".repeat(20_000)}---`, "word ".repeat(40_000)];
      const { seen } = await rig.play(say("Yes."), { system, messages: [user(text)] });
      expect([...seen.rules, seen.prompt.text].filter((sent) => sent.includes(system))).toHaveLength(1);
      expect(can.sendRules ? seen.prompt.text === text : seen.prompt.text.includes(text)).toBe(true);
    });

    test("a history shows each message once, with its calls and images", async () => {
      const messages = [
        { role: "user", content: [textPart("FIRST"), IMAGE] },
        { role: "assistant", text: "SECOND", calls: [{ id: "foreign", name: "find", input: { q: "THIRD" } }] },
        { role: "tool", callId: "foreign", content: [textPart("FOURTH"), IMAGE], isError: false },
        { role: "system", content: [textPart("FIFTH")] },
      ];
      const { seen } = await rig.play(say("Yes."), { messages });
      expect(seen.shown.match(/[A-Z]{5,}|find/g).join(" ")).toMatch(/^FIRST SECOND find THIRD (find )?FOURTH FIFTH$/);
      expect(seen.history.flatMap((entry) => entry.images ?? [])).toEqual([SHOWN_IMAGE, SHOWN_IMAGE]);
      expect(seen.tools).toEqual([]);
    });

    test("work without output is progress, and heartbeats and unknown updates are not", async () => {
      rig.simulator.heartbeatMs = 5;
      const { events } = await rig.play(async (run) => {
        rig.simulator.heartbeatMs = 5000;
        await run.delay(50);
        run.unknownUpdate();
        run.progress();
        run.text("Done.");
      });
      expect(events.slice(0, 2)).toEqual([{ type: "progress" }, { type: "text", text: "Done." }]);
    });
  });

  describe("models", () => {
    test("every listed model runs, and one answers to auto", async () => {
      expect(rig.models.filter(({ id, aliases }) => [id, ...aliases].includes("auto"))).toHaveLength(1);
      for (const { id } of rig.models) {
        expect(await rig.play((run) => run.text(run.model.id), { model: id })).toMatchObject({ text: id });
      }
    });

    test.each([
      [{ model: "sim-plain", effort: "high" }, {}],
      [
        { model: "sim-thinker", effort: "max" },
        { reasoning: "high", fast: "false" },
      ],
      [
        { model: "sim-thinker", parameters: { fast: "true" } },
        { reasoning: "low", fast: "true" },
      ],
      [
        { model: "sim-effort", effort: "low" },
        { effort: "low", context: "200k" },
      ],
      [{ model: "auto-smart" }, { optimize_for: "balanced" }],
      [{ model: "claude-opus-4-6" }, { thinking: "true", context: "200k", effort: "high" }],
      [
        { model: "claude-sonnet-4", thinking: "on" },
        { thinking: "true", context: "200k" },
      ],
    ])("%j sends %j", async (choice, parameters) => {
      expect((await rig.play(say("Yes."), choice)).seen.model.parameters).toEqual(parameters);
    });
  });

  describe("tools", () => {
    const tools = [tool("a")];

    test("three calls wait together, and results in any order reach the right ones", async () => {
      rig.simulator.script = async (run) => {
        const results = await run.call([1, 2, 3].map((n) => ({ name: "a", args: { n } })));
        run.text(results.map(({ text }) => text).join());
      };
      const run = rig.start({ tools });
      for (const { id, input } of (await nextCalls(run, 3)).reverse()) {
        run.answer("unknown", result("stray"));
        run.answer(id, result(`r${input.n}`));
        run.answer(id, result("again"));
      }
      expect((await finish(run)).text).toBe("r1,r2,r3");
      expect(rig.simulator.runs[0].tools).toEqual(tools);
    });

    test("a call never overtakes the text before it, and its step is counted", async () => {
      const { events, all } = await rig.play(
        (run) => {
          for (let i = 0; i < 2000; i++) run.text(".");
          return run.call([{ name: "a" }]);
        },
        { tools },
      );
      const types = events.map(({ type }) => type);
      expect(types.indexOf("call")).toBeGreaterThan(types.lastIndexOf("text"));
      expect(all("batch")).toEqual([{ type: "batch", count: 1 }]);
    });

    test("any name comes back as it was declared", async () => {
      const names = ["read", "shell", "fs.read", "fs_read", "two words", "__proto__", "constructor", "x".repeat(99)];
      const { all, seen } = await rig.play((run) => run.call(run.tools), { tools: names.map(tool) });
      expect(all("call").map(({ call }) => call.name)).toEqual(names);
      for (const { name } of seen.tools) expect(name).toMatch(/^[\w-]{1,64}$/);
      expect(all("refusal")).toEqual([]);
    });

    test.each([
      ["data with an error key", result('{"error":"x"}'), { text: '{"error":"x"}', isError: false }],
      ["an error", result("No.", true), { text: "No.", isError: true }],
      ["nothing", { content: [], isError: false }, { text: "", isError: false }],
      ["an image", { content: [IMAGE], isError: false }, { images: [SHOWN_IMAGE], isError: false }],
    ])("a result can be %s", async (_, given, shown) => {
      const { seen } = await rig.play(
        (run) => run.call([{ name: "a" }]),
        { tools },
        () => given,
      );
      expect(seen.history.at(-1)).toMatchObject(shown);
    });

    test("a long loop is one run", async () => {
      const script = async (run) => {
        for (let i = 0; i < 100; i++) await run.call([{ name: "a" }]);
      };
      const { all, ending } = await rig.play(script, { tools });
      expect([all("call").length, rig.simulator.runs.length, ending.type]).toEqual([100, 1, "completed"]);
    });

    test(`the model gets a long listing of tools whole, ${can.saveFiles ? "from a file" : "though no file is saved"}`, async () => {
      const { all, seen, text } = await rig.play(async (run) => run.text(await run.lookup()), { tools: [WORDY] });
      expect(text).toContain(WORDY.description);
      expect([all("refusal"), seen.steers]).toEqual([can.saveFiles ? [] : [{ type: "refusal", tool: "edit" }], []]);
    });

    test("a built-in tool is refused once, naming the real tools, and a lookup is no refusal", async () => {
      const { all, seen, text } = await rig.play(
        async (run) => {
          await run.lookup();
          expect((await run.builtin("shell", { command: "true" })).refused).toBe(true);
          expect((await run.builtin("unknown")).refused).toBe(true);
          run.text("Fine.");
        },
        { tools: [tool("run_command")], system: can.wordRefusals ? "" : "Be brief." },
      );
      expect(all("refusal")).toEqual([{ type: "refusal", tool: "shell" }]);
      expect(seen.shown).toMatch(/Use these MCP tools: run_command/);
      expect(text).toBe("Fine.");
    });
  });

  describe("checkpoints", () => {
    const lost = { type: "failed", error: { code: "conversation_lost" } };
    const turn = async (text, resume = undefined, script = say(`re ${text}`)) => {
      const played = await rig.play(script, { messages: [user(text)], resume });
      return { ...played, checkpoint: played.ending.checkpoint };
    };

    test("a follow-up sends only what is new, and adds only its own blobs", async () => {
      const one = (await turn("one")).checkpoint;
      const two = (await turn("two", resumeFrom(one))).checkpoint;
      expect([...two.blobs.keys()].filter((id) => one.blobs.has(id))).toEqual([]);
      const { seen } = await turn("three", resumeFrom(one, two));
      expect(seen.prompt.text).toBe("three");
      expect(seen.shown).toBe("one\nre one\ntwo\nre two\nthree\nre three");
    });

    test("one that trails the end of the turn works with another model", async () => {
      const { checkpoint } = await turn("one", undefined, (run) => {
        run.checkpointTrails = true;
        run.text("re one");
      });
      const { seen } = await rig.play(say("!"), { model: "sim-plain", resume: resumeFrom(checkpoint) });
      expect([seen.model.id, seen.shown]).toEqual(["sim-plain", "one\nre one\nHello\n!"]);
    });

    test(`after a restart a conversation ${can.fork ? "goes on" : "is lost"}`, async () => {
      const resume = resumeFrom((await turn("one")).checkpoint);
      const backend = await rig.create();
      const { seen, ending } = await rig.play(say("!"), { backend, resume });
      await backend.close();
      if (can.fork) expect(seen.shown).toBe("one\nre one\nHello\n!");
      else expect(ending).toMatchObject({ ...lost, accepted: false });
    });

    test(`of two runs from one checkpoint at once, ${can.fork ? "each sees only its history" : "one is lost"}`, async () => {
      const resume = resumeFrom((await turn("one")).checkpoint);
      rig.simulator.script = async (run) => {
        await expect.poll(() => rig.simulator.runs.length).toBe(can.fork ? 3 : 2);
        run.text(run.shown);
      };
      const forks = await Promise.all(["a", "b"].map((text) => finish(rig.start({ messages: [user(text)], resume }))));
      expect(forks.map(({ text }) => text)).toEqual(["one\nre one\na", can.fork ? "one\nre one\nb" : ""]);
      expect(forks[1].ending).toMatchObject(can.fork ? { type: "completed" } : lost);
    });

    test("a conversation that is forgotten, unreadable or incomplete is lost", async () => {
      const { checkpoint } = await turn("one");
      const whole = resumeFrom(checkpoint);
      expect((await turn("two", { ...whole, state: Buffer.from("?") })).ending).toMatchObject(lost);
      for (const gone of checkpoint.blobs.keys()) {
        const blob = async (id) => (id === gone ? undefined : whole.blob(id));
        expect((await turn("two", { ...whole, blob })).ending).toMatchObject(lost);
      }
      rig.simulator.forgetConversations();
      expect((await turn("two", whole)).ending).toMatchObject(lost);
    });

    test("a failure after output is not a lost conversation", async () => {
      const { ending } = await turn("two", resumeFrom((await turn("one")).checkpoint), async (run) => {
        await run.text("Half");
        run.fail("not_found", "Error");
      });
      expect(ending.error.code).toBe("upstream");
    });
  });

  describe("cancelling", () => {
    const park = async (backend = rig.backend) => {
      rig.simulator.script = (run) => run.call([{ name: "a" }]);
      const run = rig.start({ tools: [tool("a")], backend });
      await nextCalls(run);
      return run;
    };

    test("a parked run ends upstream, and the model gets no result", async () => {
      const run = await park();
      run.cancel();
      run.cancel();
      expect((await finish(run)).ending).toEqual({ type: "cancelled" });
      const [seen] = rig.simulator.runs;
      await seen.closed;
      expect([seen.state, seen.history.at(-1).role]).toEqual(["cancelled", "assistant"]);
    });

    test("a run cancelled at once never reaches upstream", async () => {
      const run = rig.start();
      run.cancel();
      expect((await finish(run)).events).toEqual([{ type: "cancelled" }]);
      await rig.play(say("Yes."));
      expect(rig.simulator.runs).toHaveLength(1);
    });

    test("closing the backend cancels its runs", async () => {
      const backend = await rig.create();
      const run = await park(backend);
      await backend.close();
      expect((await finish(run)).ending).toEqual({ type: "cancelled" });
      await rig.simulator.runs[0].closed;
    });
  });

  failureContract(rig, can);
  searchContract(rig, can);
  if (can.takeSettings) settingsContract(rig);
}
