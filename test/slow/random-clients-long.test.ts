import { test } from "vitest";
import { playRandomClients } from "../gateway/random-clients.ts";
import { useGateway } from "../support/gateway.ts";

const gate = await useGateway();

test("whatever clients do with a history of over a megabyte, the model sees exactly that", () =>
  playRandomClients(gate, 3, { bytes: 1_200_000 }));
