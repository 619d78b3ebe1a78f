import { Readable, Writable } from "node:stream";
import { ndJsonStream, type Stream } from "@agentclientprotocol/sdk";
import { execa } from "execa";
import type { CaretgateError } from "../../core/error.ts";
import type { Environment } from "./environment.ts";
import { exitError } from "./failure.ts";
import type { Folder } from "./folder.ts";

export interface AgentProcess {
  readonly stream: Stream;
  /** Resolves once the process has gone, with the error for whoever still needed it. */
  readonly exited: Promise<CaretgateError>;
  stop(): void;
}

/** What a program needs to run, to reach the network and to find the user's sign-in. Nothing else is passed on. */
const PASSED_ON = [
  /^(CURSOR|XDG|LC)_/,
  /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|TZ|TMPDIR|DBUS_SESSION_BUS_ADDRESS|AGENT_CLI_CREDENTIAL_STORE)$/,
  /^((HTTPS?|ALL)_PROXY|NODE_USE_ENV_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR))$/i,
  /^(Path|PATHEXT|ComSpec|System(Root|Drive)|windir|TE?MP|USER(NAME|PROFILE)|HOME(DRIVE|PATH)|(LOCAL)?APPDATA)$/i,
];
const KILL_AFTER_MS = 1000;
const LAST_WORDS_LENGTH = 2000;
const NO_UPDATES = "--disable-auto-update";
/** The version of the oldest build that is reported to take that flag, which is undocumented. */
const NO_UPDATES_SINCE = "2026.07.23";
const VERSION_MS = 5000;

/** Finds the flags to start the agent with. Only a recent build of Cursor's gets any, since another could refuse them. */
export async function findFlags(env: Environment, folder: Folder): Promise<readonly string[]> {
  const { stdout, failed } = await execa(commandOf(env), [NO_UPDATES, "--version"], {
    cwd: folder.workspace,
    env: environmentFor(env, folder),
    extendEnv: false,
    stdin: "ignore",
    reject: false,
    timeout: VERSION_MS,
    killDescendants: true,
    killSignal: "SIGKILL",
  });
  const [, version = ""] = failed ? [] : (/^(\d{4}\.\d\d\.\d\d)-/m.exec(stdout) ?? []);
  return version >= NO_UPDATES_SINCE ? [NO_UPDATES] : [];
}

export function startAgent(env: Environment, folder: Folder, flags: readonly string[]): AgentProcess {
  const command = commandOf(env);
  const child = execa(command, [...flags, "acp"], {
    cwd: folder.workspace,
    env: environmentFor(env, folder),
    extendEnv: false,
    buffer: false,
    reject: false,
    killDescendants: true,
    forceKillAfterDelay: KILL_AFTER_MS,
  });
  let lastWords = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    lastWords = (lastWords + text).slice(-LAST_WORDS_LENGTH);
  });
  const sweep = watchOver(child.pid);
  // A descendant that outlives the agent would hold its pipes open.
  child.nodeChildProcess.once("exit", sweep);
  return {
    stream: ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>),
    exited: child.then(({ code, exitCode, signal }) =>
      exitError({ command, code, status: signal ?? exitCode, lastWords }, env),
    ),
    stop: () => void child.kill(),
  };
}

function commandOf(env: Environment): string {
  return env.CURSOR_AGENT_BIN || "agent";
}

function environmentFor(env: Environment, { settings }: Folder): Environment {
  const kept = Object.entries(env).filter(([name]) => PASSED_ON.some((pattern) => pattern.test(name)));
  const unproxied = [env.no_proxy ?? env.NO_PROXY, "127.0.0.1"].filter(Boolean).join(",");
  return {
    ...Object.fromEntries(kept),
    NO_PROXY: unproxied,
    no_proxy: unproxied,
    // These move the rules, the choice of model and the transcripts. The sign-in stays where it is, under HOME.
    CURSOR_CONFIG_DIR: settings,
    CURSOR_DATA_DIR: settings,
  };
}

/**
 * Cursor's CLI outlives its input, and so would outlive a gateway that is killed. This shell kills the agent's process
 * group when its own input ends: at our death, or when the returned function is called. Windows does that by itself.
 */
function watchOver(pid: number | undefined): () => void {
  if (pid === undefined || process.platform === "win32") return () => {};
  const watcher = execa("/bin/sh", ["-c", 'read -r _; kill -s KILL -- "-$0"', String(pid)], {
    stdio: ["pipe", "ignore", "ignore"],
    extendEnv: false,
    detached: true,
    reject: false,
  });
  return () => void watcher.stdin.end();
}
