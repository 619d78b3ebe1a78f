import { acpEnv } from "./acp-agent.ts";

/** For each backend, the variables that make the built command use it against a simulator. */
export const BACKENDS = {
  sdk: () => ({}),
  direct: () => ({ CARETGATE_BACKEND: "direct" }),
  acp: (simulator) => acpEnv(simulator),
};
