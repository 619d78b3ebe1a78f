import { createDirectBackend } from "../../src/backends/direct/index.ts";
import { useGateway } from "../support/gateway.ts";
import { liveHabitsSuite } from "./live-habits.ts";

liveHabitsSuite(await useGateway(() => createDirectBackend({ apiKey: "dummy", http1: false, version: "0.0.0" })));
