import { createDirectBackend } from "../../src/backends/direct/index.ts";
import { backendContract } from "./contract.ts";
import { useRig } from "./rig.ts";

const rig = useRig(({ apiKey }) => createDirectBackend({ apiKey, http1: true, version: "1.2.3" }), { http2: false });

backendContract(rig);
