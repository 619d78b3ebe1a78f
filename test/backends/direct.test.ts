import { createDirectBackend } from "../../src/backends/direct/index.ts";
import { backendContract } from "./contract.ts";
import { useRig } from "./rig.ts";

const rig = useRig(({ apiKey }) => createDirectBackend({ apiKey, http1: false, version: "1.2.3" }));

backendContract(rig);
