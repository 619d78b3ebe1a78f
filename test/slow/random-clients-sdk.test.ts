import { test } from "vitest";
import { playRandomClients } from "../gateway/random-clients.ts";
import { useGateway } from "../support/gateway.ts";

const gate = await useGateway();

test("whatever clients do, the model sees exactly their history", () => playRandomClients(gate, 6), 60_000);
