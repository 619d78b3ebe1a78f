import { sessionsClient } from "./agents.ts";
import { scratchDir, serve, serveScript } from "./command.ts";
import { tree } from "./tree.ts";

/** A gateway that can be stopped with any signal and started again, on the same data and simulator. */
export async function restartable(script, files, more = {}) {
  const env = {
    ...more,
    CARETGATE_AGENTS: tree({ "worker/instructions.md": "Work.", ...files }),
    CARETGATE_DATA_DIR: scratchDir(),
    CARETGATE_API_KEY: "gateway-key",
    CURSOR_API_KEY: "cursor-key",
  };
  const { simulator, ...first } = await serveScript(script, env);
  let { child } = first;
  const target = { url: new URL(first.baseUrl).origin, apiKey: env.CARETGATE_API_KEY };
  async function restart(signal) {
    child.kill(signal);
    const { stderr } = await child;
    const next = await serve([], { ...env, CURSOR_BACKEND_URL: simulator.url });
    child = next.child;
    target.url = new URL(next.baseUrl).origin;
    return stderr;
  }
  return {
    api: sessionsClient(target),
    target,
    simulator,
    restart,
    env: { ...env, CURSOR_BACKEND_URL: simulator.url },
  };
}
