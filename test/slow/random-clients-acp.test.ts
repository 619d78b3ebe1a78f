import { test } from "vitest";
import { playRandomClients } from "../gateway/random-clients.ts";
import { acpBackend } from "../support/acp-agent.ts";
import { useGateway } from "../support/gateway.ts";

const gate = await useGateway((simulator) => acpBackend(simulator, { apiKey: "dummy", maxProcesses: 16 }));

test("whatever clients do, the model sees exactly their history on acp", () => playRandomClients(gate, 4));

test("so it does when the history is over a megabyte", () => playRandomClients(gate, 1, { bytes: 1_200_000 }));
