import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Channel } from "../../src/core/async/channel.ts";
import { compileSchema } from "../../src/core/input/json-schema.ts";
import { TurnDriver } from "../../src/core/turn/driver.ts";
import { ThinkTags } from "../../src/core/turn/think-tags.ts";
import { isPublicAddress } from "../../src/gateway/attachments/links.ts";
import { Cutoff } from "../../src/gateway/reply/cutoff.ts";

const SEEDED = { seed: 1, numRuns: 300 };
const piecesOf = (...atoms) =>
  fc.array(fc.string({ unit: fc.constantFrom(...atoms), maxLength: 4 }), { maxLength: 12 });

describe("however a reply is split into deltas", () => {
  test("<think> tags give the same reasoning and text", async () => {
    const split = (pieces) => {
      const said = { text: "", reasoning: "" };
      const tags = new ThinkTags(({ type, text }) => {
        said[type] += text;
      });
      for (const text of pieces) tags.push({ type: "text", text });
      tags.flush();
      return said;
    };
    await fc.assert(
      fc.property(piecesOf("<think>", "</think>", "<", "\n", "a"), (pieces) => {
        const whole = pieces.join("");
        const [, reasoning = "", text = whole] = /^\s*<think>(.*?)(?:<\/think>\n*|$)(.*)$/s.exec(whole) ?? [];
        expect(split(pieces)).toEqual({ reasoning, text });
        expect(split([...whole])).toEqual({ reasoning, text });
      }),
      SEEDED,
    );
  });

  test("a stop sequence cuts at its first occurrence", async () => {
    await fc.assert(
      fc.property(piecesOf("a", "b", "é"), (pieces) => {
        const cutoff = new Cutoff(["aab"]);
        const shown = pieces.map((piece) => cutoff.push(piece)).join("") + cutoff.flush();
        expect(shown).toBe(pieces.join("").split("aab")[0]);
      }),
      SEEDED,
    );
  });

  test("the token limit never splits a character", async () => {
    await fc.assert(
      fc.property(piecesOf("a", "é", "🌍"), (pieces) => {
        const cutoff = new Cutoff([], 3);
        const shown = pieces.map((piece) => cutoff.push(piece)).join("");
        expect(shown.isWellFormed() && pieces.join("").startsWith(shown)).toBe(true);
        expect(Buffer.byteLength(shown)).toBeLessThanOrEqual(12);
        expect(cutoff.finish?.reason).toBe(shown === pieces.join("") ? undefined : "length");
      }),
      SEEDED,
    );
  });
});

test("a schema's pattern cannot stall the process", () => {
  const check = compileSchema({ type: "string", pattern: "^(a+)+$" });
  expect(check(`${"a".repeat(60)}!`)).toContain("timed out");
  expect(check("aaa")).toBeUndefined();
});

test.each([
  [{ multipleOf: 0.01 }, 19.99, 19.999],
  [{ properties: { constructor: { type: "string" } } }, {}, { constructor: 1 }],
  [{ id: "phone", pattern: "^\\d+\\-\\d+$" }, "1-2", "1+2"],
  [{ $schema: "http://json-schema.org/draft-07/schema#", pattern: "^\\p{L}+$" }, "é", "1"],
])("the schema %j accepts %j and not %j", (schema, right, wrong) => {
  expect([right, wrong].map((value) => compileSchema(schema)(value))).toEqual([undefined, expect.any(String)]);
});

test("only public addresses count as public", () => {
  const closed = [
    "127.0.0.1",
    "10.0.0.1",
    "192.168.1.1",
    "169.254.0.1",
    "100.64.0.1",
    "0.0.0.0",
    "::1",
    "fd00::1",
    "::ffff:10.0.0.1",
  ];
  expect(closed.filter(isPublicAddress)).toEqual([]);
  expect(["1.1.1.1", "2606:4700::1"].every(isPublicAddress)).toBe(true);
});

test("calls that come 1.2 s apart are handed over together", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const events = new Channel();
  const backend = { start: () => ({ events, answer() {}, cancel() {} }) };
  const options = { timing: { stallMs: 60_000, parkMs: 60_000 }, promptTokens: 1, onStep() {} };
  const driver = new TurnDriver(backend, { messages: [] }, options);
  for (const id of ["a", "b"]) {
    events.push({ type: "call", call: { id, name: id, input: {} } });
    await vi.advanceTimersByTimeAsync(1200);
  }
  await vi.advanceTimersByTimeAsync(1200);
  expect((await driver.events[Symbol.asyncIterator]().next()).value.calls).toMatchObject([
    { name: "a" },
    { name: "b" },
  ]);
});
