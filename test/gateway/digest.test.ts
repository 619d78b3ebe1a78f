import * as fc from "fast-check";
import { expect, test } from "vitest";
import { newCallId } from "../../src/core/ids.ts";
import { HistoryDigest } from "../../src/gateway/history/digest.ts";

// Few values, so that two histories often differ in one field alone.
const text = fc.constantFrom("a", "b", " a", "<system-reminder>r</system-reminder>");
const part = fc.oneof(
  text.map((text) => ({ type: "text", text })),
  text.map((url) => ({ type: "image", url })),
);
const content = fc.array(part, { minLength: 1, maxLength: 2 });
const call = fc.record({
  id: fc.constantFrom(newCallId(), newCallId(), "foreign", ""),
  name: fc.constantFrom("read", "write"),
  input: fc.constantFrom({ a: 1, b: 2 }, { b: 2, a: 1 }, {}),
});
const message = fc.oneof(
  fc.record({ role: fc.constantFrom("user", "system"), content }),
  fc.record({ role: fc.constant("tool"), callId: fc.constant("c"), content, isError: fc.boolean() }),
  fc.record({ role: fc.constant("assistant"), text, calls: fc.array(call, { maxLength: 1 }) }),
);
const messages = fc.array(message, { maxLength: 3 });
const owner = fc.constantFrom("one", "one", "one", "other");

/** The same message, with one field taken from another of its kind. */
const nearTwins = fc.tuple(message, message, fc.nat()).map(([a, b, pick]) => {
  const fields = Object.keys(b).filter((field) => field in a && (field !== "role" || "calls" in a === "calls" in b));
  const field = fields[pick % fields.length];
  return [a, field ? { ...a, [field]: b[field] } : b];
});

const keysOf = (digest, { length }) => Array.from({ length: length + 1 }, (_, at) => digest.keyAt(at));

test("a digest that builds on an earlier history is the one that would be made without it", async () => {
  const cases = fc.tuple(owner, owner, messages, nearTwins, messages, messages, fc.boolean());
  await fc.assert(
    fc.property(cases, ([firstOwner, secondOwner, start, [a, b], firstEnd, secondEnd, wasRead]) => {
      const [first, second] = [[...start, a, ...firstEnd], structuredClone([...start, b, ...secondEnd])];
      const earlier = new HistoryDigest(firstOwner, first);
      if (wasRead) earlier.keyAt(first.length);
      const built = new HistoryDigest(secondOwner, second, earlier);
      expect(keysOf(built, second)).toEqual(keysOf(new HistoryDigest(secondOwner, second), second));
      expect(keysOf(earlier, first)).toEqual(keysOf(new HistoryDigest(firstOwner, first), first));
    }),
    { seed: 1, numRuns: 500 },
  );
});
