import { expect, test } from "vitest";
import { useGateway } from "../support/gateway.ts";
import { longHistorySuite } from "./long-history.ts";

const gate = await useGateway();
const { ask, model, history } = longHistorySuite(gate);

test("loading stops as soon as Cursor reports a window that the history does not fit", async () => {
  model(undefined, 250_000);
  await expect(ask(history)).rejects.toThrow(/prompt is too long: \d+ tokens > 250000 maximum/);
  expect(gate.sim.runs.length).toBe(1);
});
