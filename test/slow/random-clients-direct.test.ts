import { test } from "vitest";
import { createDirectBackend } from "../../src/backends/direct/index.ts";
import { playRandomClients } from "../gateway/random-clients.ts";
import { useGateway } from "../support/gateway.ts";

const gate = await useGateway(() => createDirectBackend({ apiKey: "dummy", http1: false, version: "0.0.0" }));

test("whatever clients do, the model sees exactly their history on direct", () => playRandomClients(gate, 20));

test("so it does when the history is over a megabyte", () =>
  playRandomClients(gate, 2, { bytes: 1_200_000, isLoaded: false }));
