// Runs Git on the host. It is only ever pointed at a repository that Caretgate made, and that no agent can write.
import { existsSync } from "node:fs";
import { execa } from "execa";
import { CaretgateError } from "../../core/error.ts";
import { type Remote, withoutSecrets } from "./remote.ts";

export interface GitOptions {
  readonly cwd: string;
  readonly signal: AbortSignal;
  /** Only a command that is given one gets its credentials, and the host's environment and Git configuration. */
  readonly remote?: Remote;
  readonly env?: Readonly<Record<string, string>>;
  readonly input?: Uint8Array | string;
  readonly inputFile?: string;
  /** Output past this many bytes ends the command with `too_large`. */
  readonly maxBytes?: number;
}

/** Git has refused. The message is its own, without secrets. */
export class GitError extends Error {}

type Config = readonly (readonly [key: string, value: string])[];

const MAX_OUTPUT_BYTES = 100_000_000;
const MAX_MESSAGE_LENGTH = 2000;

/** How curl and SSH say that another try may go better. */
const UNREACHABLE =
  /resolve (host|proxy)|Failed to connect|Connection (refused|reset|timed out)|Empty reply|too slow|early EOF|error: (429|5\d\d)/i;

const CONFIG: Config = [
  ["core.hooksPath", "/dev/null"],
  ["core.fsmonitor", "false"],
  // Housekeeping must be over before a lock is let go.
  ["gc.autoDetach", "false"],
  ["maintenance.autoDetach", "false"],
  ["http.lowSpeedLimit", "1"],
  ["http.lowSpeedTime", "120"],
];

/** Of Git's variables, those that say how to reach a server. Others, as in a hook, would name another repository. */
const REMOTE_VARIABLE = /^(?!GIT_)|^GIT_(SSH|SSL_|PROXY_|HTTP_|ASKPASS|EXEC_PATH|CONFIG_(?!PARAMETERS))/i;
const LOCAL_VARIABLE = /^(PATH|PATHEXT|SYSTEMROOT|TMPDIR|TEMP|GIT_EXEC_PATH)$/i;

/** Gives what it printed. Rejects with a `GitError`, or with the signal's reason. */
export async function git(args: readonly string[], options: GitOptions): Promise<Buffer> {
  const { cwd, signal, remote, input = "", inputFile, maxBytes = MAX_OUTPUT_BYTES } = options;
  signal.throwIfAborted();
  const result = await execa("git", args, {
    cwd,
    ...(inputFile ? { inputFile } : { input }),
    env: { ...environment(remote), ...options.env },
    extendEnv: false,
    encoding: "buffer",
    stripFinalNewline: false,
    maxBuffer: { stdout: maxBytes },
    cancelSignal: signal,
    // Its own process group has no terminal either, on which SSH could ask for a passphrase.
    killDescendants: true,
    reject: false,
  });
  signal.throwIfAborted();
  if (result.isMaxBuffer) throw new CaretgateError("too_large", `Git printed more than ${maxBytes} bytes.`);
  if (!result.failed) return Buffer.from(result.stdout);
  if (!existsSync(cwd)) throw new GitError(`${cwd} is not on this machine.`);
  if (result.code === "ENOENT") throw new GitError("Git is not on the gateway's PATH. Install Git 2.32 or later.");
  const said = Buffer.from(result.stderr ?? [])
    .toString()
    .replace(/^(hint:|Cloning into).*\n/gm, "")
    .trim();
  const message = remote ? withoutSecrets(said, remote) : said;
  throw new GitError(message.slice(-MAX_MESSAGE_LENGTH).toWellFormed() || `git ${args[0]} failed.`);
}

/** Words a failure of Git or the system as "Cannot <action>: <what it said>". */
export async function explained<T>(action: string, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (caught) {
    // The system's refusals are those of a full disk, or of a file that the agent has made unreadable.
    if (!(caught instanceof GitError || (caught instanceof Error && "syscall" in caught))) throw caught;
    const code = UNREACHABLE.test(caught.message) ? "unavailable" : "conflict";
    throw new CaretgateError(code, `Cannot ${action}: ${caught.message}`);
  }
}

function environment(remote: Remote | undefined): NodeJS.ProcessEnv {
  const isKept = remote ? REMOTE_VARIABLE : LOCAL_VARIABLE;
  const env: NodeJS.ProcessEnv = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => isKept.test(name))),
    ...(!remote && { GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null", GIT_ATTR_NOSYSTEM: "1" }),
    GIT_TERMINAL_PROMPT: "0",
    GIT_DEFAULT_REF_FORMAT: "files",
    LC_ALL: "C",
    CARETGATE_GIT_USERNAME: remote?.credentials?.username,
    CARETGATE_GIT_PASSWORD: remote?.credentials?.password,
  };
  let count = Number(env.GIT_CONFIG_COUNT ?? 0);
  for (const [key, value] of [...CONFIG, ...credentialConfig(remote)]) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  return { ...env, GIT_CONFIG_COUNT: String(count) };
}

/** A helper that answers from the environment, and only for the remote's own host, wherever that redirects to. */
function credentialConfig(remote: Remote | undefined): Config {
  if (!remote?.credentials) return [];
  const { username, password } = remote.credentials;
  const section = `credential.${new URL(remote.url).origin}`;
  const helper = `!f() { printf 'username=%s\\npassword=%s\\n' "$CARETGATE_GIT_USERNAME" "$CARETGATE_GIT_PASSWORD"; }; f`;
  // The host's own helpers would store a password. For a name alone, they are where the password is.
  return [password ? ["credential.helper", ""] : [`${section}.username`, username], [`${section}.helper`, helper]];
}
