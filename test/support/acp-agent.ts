// The scripted stand-in for Cursor's CLI. It is a client of the simulator, so it plays the same scripts as the SDK.
import { delimiter, dirname, join } from "node:path";
import { createAcpBackend } from "../../src/backends/acp/index.ts";

interface Quirks {
  /** Lacks Cursor's method for listing the models with their parameters. */
  listsBare?: boolean;
  /** A file that gets a line of JSON for each thing that the agent does. */
  log?: string;
  /** When it asks for the tools, if not as the session opens. */
  lists?: "late" | "never";
  stdioOnly?: boolean;
  /** When it gives up on an MCP call and silently repeats it. */
  timeoutMs?: number;
  /** It does not tell the server that it gave up. */
  neverCancels?: boolean;
  /** The provider that its MCP calls belong to, under a title that names ours. */
  provider?: string;
  /** Its first `session/new` fails. */
  failsOnce?: boolean;
  /** Its `session/new` never answers. */
  hangs?: boolean;
  ignoresSigterm?: boolean;
  /** It is a build that does not know `--disable-auto-update`. */
  old?: boolean;
}

/** The variables that make the built command use the scripted agent, against a simulator. */
export function acpEnv(simulator: { url: string }, quirks: Quirks = {}) {
  return {
    CARETGATE_BACKEND: "acp",
    CURSOR_AGENT_BIN: join(import.meta.dirname, "acp-agent/agent.js"),
    CURSOR_BACKEND_URL: simulator.url,
    CURSOR_SCRIPTED_QUIRKS: JSON.stringify(quirks),
    PATH: dirname(process.execPath) + delimiter + process.env.PATH,
  };
}

/** A backend on the scripted agent, which the caller closes. Without `apiKey`, the simulator must take any key. */
export function acpBackend(simulator: { url: string }, { apiKey = undefined, quirks = {}, env = {}, ...options } = {}) {
  return createAcpBackend({
    maxProcesses: 8,
    idleMs: 600_000,
    ...options,
    env: { ...process.env, ...acpEnv(simulator, quirks), CURSOR_API_KEY: apiKey, ...env },
  });
}
