import { acpBackend } from "../support/acp-agent.ts";
import { useGateway } from "../support/gateway.ts";
import { longHistorySuite } from "./long-history.ts";

longHistorySuite(await useGateway((simulator) => acpBackend(simulator, { apiKey: "dummy" })));
