export { BUILTIN_TOOLS } from "./acts.ts";
export { idleRules, loadPolicyFile, type PolicySource, type Signature } from "./file.ts";
export type { ProtectedPaths } from "./guard.ts";
export { agentPolicy, gatewayPolicy, type JudgeOptions } from "./layers.ts";
export { type LinkTarget, linkTargets } from "./targets.ts";
