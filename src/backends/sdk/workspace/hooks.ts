import { randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { lstatSync, mkdirSync, readFileSync, realpathSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { z } from "zod";
import { relayCommand, tryRelay } from "./hook-relay.ts";

const Payload = z.object({
  hook_event_name: z.enum(["preToolUse", "beforeMCPExecution", "postToolUse", "postToolUseFailure"]),
  conversation_id: z.string(),
  tool_name: z.string(),
  tool_use_id: z.string(),
  /** `beforeMCPExecution` has it as JSON text. */
  tool_input: z.preprocess(
    (input) => (typeof input === "string" ? JSON.parse(input) : input),
    z.record(z.string(), z.json()),
  ),
  mcp_server_name: z.string().optional(),
  tool_output: z.string().optional(),
  error_message: z.string().optional(),
});

export type HookPayload = z.infer<typeof Payload>;

export type HookReply =
  | { readonly permission: "allow"; readonly updated_input?: Readonly<Record<string, string>> | undefined }
  | { readonly permission: "deny"; readonly user_message: string };

export type HookListener = (payload: HookPayload) => Promise<HookReply>;

const UNREADABLE = "Caretgate could not read this call.";
/** 24 days, which is nearly the longest that a timer can wait. */
const TIMEOUT_SECONDS = 24 * 24 * 60 * 60;
/** Matches the tools that get no display updates from the SDK, so that only a hook can tell how they went. */
const UNDISPLAYED = "^(Fetch|ListMcpResources|FetchMcpResource)$";
/**
 * Files to remove from the worker's home. By writing one, an allowed command could add hooks or MCP servers, or run
 * code before every later hook and shell.
 */
const FOREIGN_SETTINGS = [
  ...[".claude", ".cursor/mcp.json", ".cursor/sandbox.json"],
  ...[".profile", ".bash_profile", ".bash_login", ".bashrc", ".zshenv", ".zprofile", ".zshrc", ".zlogin"],
];

/**
 * The SDK's hooks, from the file in the home folder to the run that they ask about. A hook only relays a question and
 * its reply. Verdicts come from the gateway, by another way, so its token approves nothing.
 */
export class Hooks {
  /** The listener of each open run, by conversation id. */
  readonly listeners = new Map<string, HookListener>();
  readonly #token = randomUUID();
  readonly #path = join(homedir(), ".cursor", "hooks.json");
  #command = "";
  #text = "";
  #verified: Promise<void> | undefined;

  static async listen(): Promise<Hooks> {
    const hooks = new Hooks();
    const server = createServer((socket) => hooks.#serve(socket));
    await once(server.listen(0, "127.0.0.1"), "listening");
    hooks.#command = relayCommand((server.address() as AddressInfo).port, hooks.#token);
    hooks.#text = hooksFile(hooks.#command);
    return hooks;
  }

  /**
   * Whether the hooks file is as we wrote it. If it is missing or broken at set-up, the SDK silently allows everything.
   */
  get intact(): boolean {
    try {
      return realpathSync(this.#path) === this.#path && readFileSync(this.#path, "utf8") === this.#text;
    } catch {
      return false;
    }
  }

  /** Rejects if the hook cannot run here. The SDK would only refuse each call, and let the turn go on. */
  verify(): Promise<void> {
    this.#verified ??= tryRelay(this.#command, UNREADABLE).catch((caught: unknown) => {
      this.#verified = undefined;
      throw caught;
    });
    return this.#verified;
  }

  /** The same, for a hook that may have stopped working. */
  verifyAgain(): Promise<void> {
    this.#verified = undefined;
    return this.verify();
  }

  /** Synchronous, so that two runs never repair at once. */
  repair(): void {
    const folder = dirname(this.#path);
    // Through a link, the rest would change someone else's files.
    if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) unlinkSync(folder);
    for (const name of FOREIGN_SETTINGS) rmSync(join(homedir(), name), { recursive: true, force: true });
    if (this.intact) return;
    rmSync(this.#path, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(this.#path, this.#text, { mode: 0o600 });
  }

  /** A question is one line: the token, and then the hook's input. */
  #serve(socket: Socket): void {
    const token = Buffer.from(this.#token);
    const chunks: Buffer[] = [];
    socket.on("error", () => {});
    socket.on("data", async (chunk: Buffer) => {
      // The token is written first, and is too short to be split.
      const known =
        chunks.length > 0 || (chunk.length >= token.length && timingSafeEqual(chunk.subarray(0, token.length), token));
      if (!known) return void socket.destroy();
      chunks.push(chunk);
      if (!chunk.includes("\n")) return;
      socket.removeAllListeners("data");
      const body = Buffer.concat(chunks).subarray(token.length);
      socket.end(asciiJson(await this.#reply(body).catch(() => deny(UNREADABLE))));
    });
  }

  async #reply(body: Buffer): Promise<HookReply> {
    const payload = Payload.parse(JSON.parse(body.toString().trim()));
    return this.listeners.get(payload.conversation_id)?.(payload) ?? deny("Caretgate does not know this conversation.");
  }
}

export function deny(reason: string): HookReply {
  return { permission: "deny", user_message: reason };
}

/** PowerShell reads a program's output in the console's code page, which would garble anything else. */
function asciiJson(reply: HookReply): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(reply).replace(/[\u0080-\uffff]/g, escaped);
}

function hooksFile(command: string): string {
  const gate = { command, timeout: TIMEOUT_SECONDS, failClosed: true };
  const report = { command, matcher: UNDISPLAYED };
  return JSON.stringify({
    version: 1,
    hooks: {
      // `preToolUse` does not say whose tool an MCP call is for, and `beforeMCPExecution` does.
      preToolUse: [{ ...gate, matcher: "^(?!MCP:)" }],
      beforeMCPExecution: [gate],
      postToolUse: [report, { command, matcher: "^Write$" }],
      postToolUseFailure: [report],
    },
  });
}
