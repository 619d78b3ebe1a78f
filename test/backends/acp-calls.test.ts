import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Calls } from "../../src/backends/acp/calls.ts";
import { agentError, failureIn } from "../../src/backends/acp/failure.ts";
import { textOf } from "../../src/core/transcript.ts";
import { result } from "./rig.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Plays an agent that gives up on a request after `patience`, and repeats it, as it does when it is told to. */
function agent({ patience = 60_000, cancels = true } = {}) {
  const events = [];
  const calls = new Calls({ holdMs: 45_000, quietMs: 250 }, (event) => events.push(event));
  async function call(input) {
    const giveUp = new AbortController();
    const timeout = new Promise((resolve) => setTimeout(resolve, patience));
    const reply = await Promise.race([calls.request("a", input, giveUp.signal), timeout]);
    if (!reply && cancels) giveUp.abort();
    return !reply || textOf(reply.content).includes("again") ? call(input) : textOf(reply.content);
  }
  return { calls, call, events, asked: () => events.flatMap((event) => event.call ?? []) };
}

test.each([
  ["when it is told to", {}],
  ["after its own timeout", { patience: 10_000 }],
  ["after its own timeout, without cancelling", { patience: 30_000, cancels: false }],
])(
  "parallel and equal calls that take five minutes are asked for once, of an agent that repeats %s",
  async (_, quirks) => {
    const { calls, call, events, asked } = agent(quirks);
    const results = Promise.all([call({ n: 1, m: 0 }), call({ m: 0, n: 1 }), call({ n: 2 })]);
    await vi.advanceTimersByTimeAsync(305_000);
    for (const [index, { id }] of asked().entries()) calls.answer(id, result(`r${index}`));
    await vi.advanceTimersByTimeAsync(1000);
    expect(await results).toEqual(["r0", "r1", "r2"]);
    expect(events.map(({ type, count }) => count ?? type)).toEqual(["call", "call", "call", 3]);
  },
);

test("a result that comes between two requests is kept for the second", async () => {
  const { calls, asked } = agent();
  const { signal } = new AbortController();
  void calls.request("a", {}, signal);
  await vi.advanceTimersByTimeAsync(50_000);
  calls.answer(asked()[0].id, result("Kept."));
  const second = calls.request("a", {}, signal);
  await vi.advanceTimersByTimeAsync(250);
  expect([await second, asked().length]).toEqual([result("Kept."), 1]);
});

test("a result that comes just after a silent repeat goes to the repeat", async () => {
  const { calls, call, asked } = agent({ patience: 30_000, cancels: false });
  const given = call({});
  await vi.advanceTimersByTimeAsync(30_100);
  calls.answer(asked()[0].id, result("Once."));
  await vi.advanceTimersByTimeAsync(1000);
  expect(asked()).toHaveLength(1);
  expect(await given).toBe("Once.");
});

test("an equal call is a new one after the first has its result, and as a late twin", async () => {
  const { calls, call, asked } = agent();
  void call({});
  await vi.advanceTimersByTimeAsync(2000);
  void call({});
  await vi.advanceTimersByTimeAsync(2000);
  calls.answer(asked()[0].id, result("One."));
  void call({});
  await vi.advanceTimersByTimeAsync(2000);
  expect(asked()).toHaveLength(3);
});

test("the model is not kept repeating a call for ever", async () => {
  const { calls, call, asked } = agent();
  const told = call({});
  await vi.advanceTimersByTimeAsync(420_000);
  expect(await told).toMatch(/End your turn/);
  const history = calls.uncollected();
  calls.answer(asked()[0].id, result("Late."));
  expect(await history).toMatchObject([{ calls: asked() }, { role: "tool", ...result("Late.") }]);
});

test.each([
  ["Upgrade your plan to continue", "quota"],
  ["Add a payment method to continue", "quota"],
  ["Please sign in to continue", "unauthenticated"],
  ["Check your settings to continue", "forbidden"],
  ["Error: [unauthenticated] Error", "unauthenticated"],
  ["Error: RetriableError: [resource_exhausted] Error", "exhausted"],
  ["Error: NonRetriableError: Conversation too long", "overflow"],
  ["Error: ActionRequiredError: You've hit your usage limit", "quota"],
  ["Error: T: [resource_exhausted] You have an unpaid invoice", "quota"],
  ["Error: $e: Too many computers", "quota"],
  ["Error: Refusal2: [permission_denied] No", "forbidden"],
  ["Error: NonRetriableError: [resource_exhausted] Error", "quota"],
])("%j, sent as text, is %s", (words, code) => {
  expect(agentError(failureIn(`\n\n${words}`), {}).code).toBe(code);
  expect(failureIn(`It says:\n\n${words}`)).toBeUndefined();
});

test("an answer that ends with some other program's error is no failure", () => {
  expect(failureIn("\n\nError: ENOENT: no such file")).toBeUndefined();
});
