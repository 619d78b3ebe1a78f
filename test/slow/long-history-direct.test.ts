import { expect, test } from "vitest";
import { createDirectBackend } from "../../src/backends/direct/index.ts";
import { DIALECTS, result, speak, user } from "../support/dialects.ts";
import { useGateway } from "../support/gateway.ts";
import { document, isLoading, joined } from "../support/long-history.ts";

const gate = await useGateway(() => createDirectBackend({ apiKey: "dummy", http1: false, version: "0.0.0" }));
const { sim } = gate;
const { ask } = speak(gate, DIALECTS[0]);
const step = (id, q, text) => [
  { role: "assistant", text: "", calls: [{ id, name: "lookup", input: { q } }] },
  result({ id }, text),
];

test("a single message that is too large for Cursor arrives whole", async () => {
  sim.script = (run) => {
    run.window = 1_000_000;
    run.text(isLoading(run) ? "OK" : "Read.");
  };
  const text = document("log", 1_500_000);
  expect((await ask([user("Go"), ...step("a", "log", text), user("Well?")])).text).toBe("Read.");
  expect(joined(sim.runs.at(-1)).includes(text)).toBe(true);
});

test("calls that have no id, or share one, are each seeded with one of their own", async () => {
  await ask([user("Go"), ...["", "", "x", "x"].flatMap((id, n) => step(id, `q${n}`, `r${n}`)), user("Well?")]);
  const { history } = sim.runs[0];
  const ids = history.flatMap(({ calls = [] }) => calls.map(({ id }) => id));
  expect(new Set(ids.filter(Boolean)).size).toBe(4);
  expect(history.flatMap(({ callId }) => callId ?? [])).toEqual(ids);
});
