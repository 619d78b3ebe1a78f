import { backendContract } from "../backends/contract.ts";
import { ACP_CAN, useRig } from "../backends/rig.ts";
import { acpBackend } from "../support/acp-agent.ts";

const rig = useRig(({ simulator, apiKey }) => acpBackend(simulator, { apiKey, timing: { quietMs: 5 } }));

backendContract(rig, ACP_CAN);
