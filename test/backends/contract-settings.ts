import { describe, expect, onTestFinished, test, vi } from "vitest";
import { withCustomSystemPrompt } from "../../src/backends/cursor/system-prompt.ts";
import { finish, type Rig, resumeFrom, tool } from "./rig.ts";

const reply = (run) => run.text("Yes.");
const system = "Be brief.";
const carriers = ({ systemPrompt, rules }) => ({ systemPrompt, rules });
const AS_RULE = { systemPrompt: undefined, rules: [system] };
const AS_SYSTEM_PROMPT = { systemPrompt: system, rules: [] };

/** The part of the contract for routes that take `teamId` and `customSystemPrompt`. */
export function settingsContract(rig: Rig) {
  test("a run names the team that pays, if one is set", async () => {
    const backend = await rig.create({ teamId: 42 });
    onTestFinished(() => backend.close());
    const team = async (request) => (await rig.play(reply, request)).seen.headers["x-cursor-team-id"];
    expect([await team({ backend }), await team({})]).toEqual(["42", undefined]);
  });

  describe("a custom system prompt", () => {
    test("takes the rule's place on each run, whichever of them a checkpoint was made with", async () => {
      rig.simulator.allowsSystemPrompt = true;
      const custom = withCustomSystemPrompt(rig.backend, expect.unreachable);
      const checkpoints = [];
      const script = async (run) => run.text((await run.call([{ name: "a" }]))[0].text);
      for (const backend of [rig.backend, custom, custom, rig.backend]) {
        const resume = checkpoints.length > 0 ? resumeFrom(...checkpoints) : undefined;
        const { text, ending } = await rig.play(script, { backend, system, resume, tools: [tool("a")] });
        expect(text).toBe("Did a.");
        checkpoints.push(ending.checkpoint);
      }
      expect(rig.simulator.runs.map(carriers)).toEqual([AS_RULE, AS_SYSTEM_PROMPT, AS_SYSTEM_PROMPT, AS_RULE]);
    });

    test("leaves Cursor's own in place if it is blank", async () => {
      const backend = withCustomSystemPrompt(rig.backend, expect.unreachable);
      const { text, seen } = await rig.play(reply, { backend, system: " \n" });
      expect([text, seen.systemPrompt]).toEqual(["Yes.", undefined]);
    });

    test("that the account lacks becomes a rule in the same run, is reported once, and is not tried again", async () => {
      const resume = resumeFrom((await rig.play(reply, { system })).ending.checkpoint);
      const onRefused = vi.fn();
      const backend = withCustomSystemPrompt(rig.backend, onRefused);
      const both = await Promise.all(
        [resume, undefined].map((resume) => finish(rig.start({ backend, system, resume }))),
      );
      expect(both.map(({ text }) => text)).toEqual(["Yes.", "Yes."]);
      expect(carriers((await rig.play(reply, { backend, system })).seen)).toEqual(AS_RULE);
      expect(rig.simulator.runs.filter(({ systemPrompt }) => systemPrompt)).toHaveLength(2);
      expect(onRefused).toHaveBeenCalledOnce();
    });

    test("is kept after any other failure, and its run can be cancelled", async () => {
      rig.simulator.allowsSystemPrompt = true;
      const backend = withCustomSystemPrompt(rig.backend, expect.unreachable);
      const { ending } = await rig.play((run) => run.fail("invalid_argument", "Error"), { backend, system });
      expect(ending.type).toBe("failed");
      rig.simulator.script = (run) => run.text("Half").then(() => run.stall());
      const run = rig.start({ backend, system });
      await run.events.next();
      run.cancel();
      expect((await finish(run)).ending).toEqual({ type: "cancelled" });
      expect(rig.simulator.runs.map(carriers)).toEqual([AS_SYSTEM_PROMPT, AS_SYSTEM_PROMPT]);
    });
  });
}
