import { backendContract } from "../backends/contract.ts";
import { useRig } from "../backends/rig.ts";
import { acpBackend } from "../support/acp-agent.ts";

const rig = useRig(({ simulator, apiKey }) => acpBackend(simulator, { apiKey, timing: { quietMs: 5 } }));

backendContract(rig, {
  reportUsage: false,
  sendRules: false,
  fork: false,
  wordRefusals: false,
  saveFiles: false,
  seeRejection: false,
  seeTurnEnd: false,
  renewToken: false,
  takeSettings: false,
  listForFree: true,
  signInWith: "agent login",
});
