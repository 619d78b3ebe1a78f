import { test } from "vitest";
import { useGateway } from "../support/gateway.ts";
import { playRandomClients } from "./random-clients.ts";

const gate = await useGateway();

test("whatever clients do, the model sees exactly their history", () => playRandomClients(gate, 6), 60_000);
