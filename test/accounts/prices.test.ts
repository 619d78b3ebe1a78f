import { describe, expect, test } from "vitest";
import { periodAround } from "../../src/accounts/budget.ts";
import { Prices } from "../../src/accounts/prices.ts";
import { loadSettings } from "../../src/app/settings/load.ts";
import { expiryOf, sinceOf, untilOf } from "../../src/cli/times.ts";
import { costOf, formatDollars } from "../../src/core/price.ts";

const AT = Date.parse("2026-12-01");
const rates = async (model, { fast = false, own = {}, context = 0 } = {}) =>
  (await new Prices(own).of(model, fast, AT))?.ratesAt(context);

describe("the price list", () => {
  test("prices each kind of token at its own rate", async () => {
    const usage = { input: 1_000_000, cacheRead: 700_000, cacheWrite: 200_000, output: 10_000, reasoning: 4000 };
    expect(costOf(usage, await rates("claude-sonnet-4-6"))).toBeCloseTo(0.3 + 0.21 + 0.75 + 0.15, 9);
  });

  test("has rates of their own for fast variants and long contexts", async () => {
    expect(await rates("composer-2.5")).toMatchObject({ input: 0.5, cacheWrite: 0.5 });
    expect(await rates("composer-2.5", { fast: true })).toMatchObject({ input: 3, output: 15 });
    expect(await rates("composer-2.5-fast")).toMatchObject({ input: 3 });
    expect(await rates("gpt-5.3-codex", { fast: true })).toMatchObject({ input: 3.5 });
    expect(await rates("grok-4.7", { context: 256_000 })).toMatchObject({ input: 2, output: 6 });
    expect(await rates("grok-4.7", { context: 256_001 })).toMatchObject({ input: 4, output: 12 });
  });

  test.each([
    ["default", false],
    ["auto-smart", false],
    ["claude-opus-4-6", true],
    ["claude-opus-4-6-fast", false],
  ])("knows no price for %s (fast: %s)", async (model, fast) => {
    expect(await rates(model, { fast })).toBeUndefined();
  });
});

describe("the user's own prices", () => {
  const one = { input: 1, output: 1 };

  test("beat the list, in any letter case, and Auto has two names", async () => {
    expect(await rates("composer-2.5", { own: { "Composer-2.5": one } })).toEqual({
      ...one,
      cacheRead: 1,
      cacheWrite: 1,
    });
    expect(await rates("default", { own: { auto: one } })).toMatchObject(one);
    expect(await rates("auto", { own: { default: one } })).toMatchObject(one);
  });

  test("serve a fast variant only if nothing else does", async () => {
    expect(await rates("composer-2.5", { fast: true, own: { "composer-2.5": one } })).toMatchObject({ input: 3 });
    expect(await rates("composer-2.5", { fast: true, own: { "composer-2.5[fast=true]": one } })).toMatchObject(one);
    expect(await rates("other", { fast: true, own: { other: one } })).toMatchObject(one);
  });

  test("are told apart from those that name no model", () => {
    const prices = new Prices({ auto: one, "a-fast": one, sonnet: one });
    expect(prices.unused([{ id: "default" }, { id: "a" }])).toEqual(["sonnet"]);
  });

  test("are read as people write them, and refused with the form that they should have", () => {
    const read = (text) => loadSettings({}, { CARETGATE_MODELS_PRICES: text })["models.prices"];
    expect(read("{a: {Input: $3, output: .5, cache_read: 0}}")).toEqual({ a: { input: 3, output: 0.5, cacheRead: 0 } });
    for (const wrong of [
      "{a: 3}",
      "{a: {input: 3}}",
      "{a: {input: -1, output: 1}}",
      "{a: {input: 1, output: 1, b: 1}}",
    ])
      expect(() => read(wrong)).toThrow("{input: 3, output: 15}");
  });
});

test("use that is worth less than a cent is not shown as free", () => {
  expect([0, 0.001, 0.005, 1234.567].map(formatDollars)).toEqual(["$0.00", "<$0.01", "$0.01", "$1,234.57"]);
});

test("periods and dates follow the local calendar", () => {
  const local = (text) => Date.parse(`${text}T00:00`);
  expect(periodAround("month", local("2026-12-31"))).toEqual({ start: local("2026-12-01"), end: local("2027-01-01") });
  expect([sinceOf("2026-02-28"), untilOf("2026-02-28")]).toEqual([local("2026-02-28"), local("2026-03-01")]);
  expect([expiryOf("2999-01-01"), expiryOf("Never")]).toEqual([local("2999-01-02"), undefined]);
  expect(() => sinceOf("2026-02-30")).toThrow("--since must be a date");
  expect(() => expiryOf("2020-01-01")).toThrow("in the future");
});
