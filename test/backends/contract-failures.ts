import { describe, expect, test } from "vitest";
import { type Can, finish, nextCalls, type Rig, result, resumeFrom, STALE_TOKEN, tool, user } from "./rig.ts";

const reply = (run) => run.text("Yes.");
const failed = (code, accepted) => ({ type: "failed", error: { code }, accepted });

/** The part of the contract that says how a backend fails. */
export function failureContract(rig: Rig, can: Can) {
  describe("failures", () => {
    const details = (error, title) => ({ error, title, detail: "See your dashboard.", retryable: false });

    test.each([
      ["exhausted", "resource_exhausted", undefined],
      ["quota", "resource_exhausted", details(10, "You've hit your usage limit.")],
      ["rate_limited", "resource_exhausted", { ...details(50, "Rate limit exceeded."), retryable: true }],
      ["overflow", "invalid_argument", details(43, "Conversation too long.")],
      ["forbidden", "permission_denied", undefined],
      ["upstream", "internal", undefined],
    ])("%s comes from %s with %j, after one attempt", async (expected, code, attached) => {
      const { ending } = await rig.play((run) => run.fail(code, "Error", attached));
      expect(ending).toMatchObject(failed(expected, true));
      expect(rig.simulator.runs).toHaveLength(1);
    });

    test.each([
      ["unpaidInvoice", "quota", /unpaid invoice.*Pay it at/],
      ["freePlan", "quota", /Named models unavailable.*paid Cursor plan/],
      ["tooManyComputers", "quota", /Too many computers.*Wait a day/],
      ["usageLimit", "quota", /usage limit.*raise the limit/],
      ["freeRequestsLimit", "quota", /free requests limit.*paid Cursor plan/],
      ["unsupportedRegion", "forbidden", /your region.*another model/],
    ])("the account's fault %s is a final %s, with its remedy", async (fault, code, words) => {
      rig.simulator.accountFault = fault;
      const { ending } = await rig.play(reply, { model: "sim-plain" });
      expect(ending.error).toMatchObject({ code, retryable: false, message: expect.stringMatching(words) });
      expect(rig.simulator.runs).toHaveLength(1);
    });

    test(`a free plan ${can.listForFree ? "lists models" : "is told that it needs a paid one"}`, async () => {
      rig.simulator.accountFault = "freePlan";
      const listed = await rig.backend.models().catch((error) => error);
      const refusal = { code: "forbidden", retryable: false, message: expect.stringContaining("paid Cursor plan") };
      expect(listed).toMatchObject(can.listForFree ? rig.models : refusal);
    });

    test(`a stream that breaks after the end of the turn ${can.seeTurnEnd ? "has lost nothing" : "fails"}`, async () => {
      const { ending, text } = await rig.play((run) => {
        run.endsWithReset = true;
        run.text("Yes.");
      });
      expect([ending.type, text]).toEqual([can.seeTurnEnd ? "completed" : "failed", "Yes."]);
    });

    test("other words are passed on", async () => {
      const { ending } = await rig.play((run) => run.fail("internal", "Error", details(29, "The moon is full.")));
      expect(ending.error).toMatchObject({ code: "upstream", message: expect.stringContaining("The moon is full.") });
    });

    test.each([
      [503, "unavailable"],
      [500, "unavailable"],
      [429, "rate_limited"],
    ])("an HTTP %i page is %s, and unaccepted if the route can tell", async (status, code) => {
      rig.simulator.refuseNext({ status, body: "<html>Sorry</html>" });
      expect((await rig.play(reply)).ending).toMatchObject(failed(code, !can.seeRejection));
      expect((await rig.play(reply)).text).toBe("Yes.");
    });

    test("unavailable is unaccepted at most before anything was heard", async () => {
      expect((await rig.play((run) => run.fail("unavailable", "Error"))).ending).toMatchObject(
        failed("unavailable", !(can.seeRejection && can.trustUnavailable)),
      );
      const { ending, text } = await rig.play(async (run) => {
        await run.text("Half");
        run.fail("unavailable", "Error");
      });
      expect({ ending, text }).toMatchObject({ ending: failed("unavailable", true), text: "Half" });
    });

    test.each(["reset", "drop"])("a %s of one stream fails only that run", async (cut) => {
      rig.simulator.script = async (run) => run.text((await run.call([{ name: "a" }]))[0].text);
      const other = rig.start({ tools: [tool("a")] });
      const [call] = await nextCalls(other);
      expect((await rig.play((run) => run[cut]())).ending).toMatchObject(failed("unavailable", true));
      other.answer(call.id, result("Still here."));
      expect((await finish(other)).text).toBe("Still here.");
    });

    test("a cut in the middle of a call fails that run, and the next one works", async () => {
      rig.simulator.script = (run) => run.call([{ name: "a" }]);
      const run = rig.start({ tools: [tool("a")] });
      await nextCalls(run);
      rig.simulator.dropConnections();
      expect((await finish(run)).ending).toMatchObject(failed("unavailable", true));
      expect((await rig.play(reply)).text).toBe("Yes.");
    });

    test("an access token that expired while idle is refreshed silently", async () => {
      await rig.play(reply);
      rig.simulator.expireTokens();
      expect((await rig.play(reply)).text).toBe("Yes.");
      expect(rig.simulator.runs).toHaveLength(2);
    });

    test(`a token found stale on the stream is ${can.renewToken ? "replaced, once" : "an error"}`, async () => {
      const resume = resumeFrom((await rig.play(reply)).ending.checkpoint);
      const { runs } = rig.simulator;
      const staleOnce = async (run) => {
        await run.progress();
        return run === runs[1] ? run.fail(...STALE_TOKEN) : reply(run);
      };
      const { text, ending } = await rig.play(staleOnce, { resume });
      expect([text, ending.error?.code, runs.length]).toEqual(
        can.renewToken ? ["Yes.", undefined, 3] : ["", "unauthenticated", 2],
      );

      runs.length = 0;
      expect((await rig.play((run) => run.fail(...STALE_TOKEN))).ending.error.code).toBe("unauthenticated");
      expect(runs).toHaveLength(can.renewToken ? 2 : 1);
    });

    test("a stale token after output is not tried again", async () => {
      const { text, ending } = await rig.play(async (run) => {
        await run.text("Half");
        run.fail(...STALE_TOKEN);
      });
      expect({ text, ending }).toMatchObject({ text: "Half", ending: failed("unauthenticated", true) });
      expect(rig.simulator.runs).toHaveLength(1);
    });

    test("a bad key fails each request, says how to fix it, and is not quoted", async () => {
      const backend = await rig.create({ apiKey: "dummy-wrong-key" });
      const { ending } = await rig.play(reply, { backend });
      for (const error of [ending.error, await backend.models().catch((error) => error)]) {
        expect(error.code).toBe("unauthenticated");
        expect(error.message).toMatch(new RegExp(`(?=.*CURSOR_API_KEY).*${can.signInWith}`));
        expect(error.message).not.toContain("dummy-wrong-key");
      }
      await backend.close();
    });

    test("a history that is too large overflows before anything is sent", async () => {
      const { ending } = await rig.play(reply, { messages: [user("x".repeat(1_060_000))] });
      expect(ending).toMatchObject(failed("overflow", false));
      expect(rig.simulator.runs).toEqual([]);
    });

    test("all tools are sent, and the error for too many names the limit", async () => {
      const tools = Array.from({ length: 331 }, (_, i) => tool(`t${i}`));
      expect((await rig.play(reply, { tools: tools.slice(1) })).seen.tools).toHaveLength(330);
      const { error } = (await rig.play(reply, { tools })).ending;
      expect(error).toMatchObject({ code: "invalid_request", message: expect.stringContaining("330 tools") });
    });
  });
}
