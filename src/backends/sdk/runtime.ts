import { randomUUID } from "node:crypto";
import type { AgentOptions, CursorAgentPlatform } from "@cursor/sdk";
import { withTimeout } from "../../core/async/timeout.ts";
import type { AgentState } from "./agent-state.ts";
import type { Scratch } from "./scratch.ts";
import { storeOver } from "./store.ts";

/** A platform, and the options that lead its agents to the executor that was warmed for them. */
export interface Platform {
  readonly sdk: CursorAgentPlatform;
  readonly cwd: string;
  readonly options: AgentOptions;
  /** Settles once the SDK's set-up is over, however it went. */
  readonly warm: Promise<unknown>;
  release(): Promise<void>;
}

interface Holder {
  readonly released: Promise<unknown>;
}

/** How long a run waits for the SDK to finish with the last one of its conversation. */
const HANDOVER_MS = 1000;

export function agentIdOf(conversationId: string): string {
  return `agent-${conversationId}`;
}

/** What all runs share. */
export class Runtime {
  readonly apiKey: string;
  readonly teamId: number | undefined;
  readonly scratch: Scratch;
  readonly agentStates = new Map<string, AgentState>();
  readonly #tlsSetting = process.env.NODE_TLS_REJECT_UNAUTHORIZED;
  /** The run that has each agent id, until nothing of it is left. */
  readonly #holders = new Map<string, Holder>();
  #platform: Promise<Platform> | undefined;

  constructor(apiKey: string, scratch: Scratch, teamId: number | undefined) {
    this.apiKey = apiKey;
    this.teamId = teamId;
    this.scratch = scratch;
  }

  /** The SDK sends an agent's id as the conversation's. If it is still busy with this one, the run gets a new one. */
  async claimAgentId(conversationId: string | undefined, run: Holder): Promise<string> {
    const wanted = agentIdOf(conversationId ?? randomUUID());
    const earlier = this.#holders.get(wanted);
    await (earlier && withTimeout(HANDOVER_MS, earlier.released, () => {}));
    const id = this.#holders.has(wanted) ? agentIdOf(randomUUID()) : wanted;
    this.#holders.set(id, run);
    void run.released.then(() => this.#holders.delete(id));
    return id;
  }

  platform(): Promise<Platform> {
    this.#platform ??= this.#open().catch((error: unknown) => {
      this.#platform = undefined;
      throw error;
    });
    return this.#platform;
  }

  /** Makes later runs start from a new platform. Runs that are open on this one go on. */
  async retire(platform: Platform): Promise<void> {
    const current = this.#platform;
    if ((await current) !== platform || this.#platform !== current) return;
    this.#platform = undefined;
    void platform.release();
  }

  async close(): Promise<void> {
    await (await this.#platform)?.release();
  }

  /**
   * For a loopback backend, the SDK's set-up switches certificate checks off for the whole process. That serves
   * a self-signed `https:` backend, and nothing else.
   */
  restoreTls(): void {
    if (!process.env.CURSOR_BACKEND_URL?.startsWith("http:")) return;
    if (this.#tlsSetting === undefined) delete process.env.NODE_TLS_REJECT_UNAUTHORIZED;
    else process.env.NODE_TLS_REJECT_UNAUTHORIZED = this.#tlsSetting;
  }

  async #open(): Promise<Platform> {
    const { createAgentPlatform } = await import("@cursor/sdk");
    // The SDK keeps one executor for each working directory, so a new one brings a new executor.
    const cwd = await this.scratch.workspace();
    const sdk = await createAgentPlatform({ localStore: storeOver(this.agentStates), workspaceRef: cwd });
    const options: AgentOptions = {
      apiKey: this.apiKey,
      teamId: this.teamId,
      local: {
        cwd,
        settingSources: ["project"],
        // The SDK's retries repeat text that was already delivered.
        enableAgentRetries: false,
        // Nothing runs on the host, and otherwise the user's own sandbox settings could fail the set-up.
        sandboxOptions: { enabled: false },
      },
    };
    this.scratch.receiveTranscripts();
    const lease = sdk.prewarmLocalWorkspace(options).finally(() => this.restoreTls());
    return {
      sdk,
      cwd,
      options,
      warm: Promise.allSettled([lease, sdk.resolveLocalModelSelection({ id: "auto" }, this.apiKey, this.teamId)]),
      release: () => lease.then((release) => release()).catch(() => {}),
    };
  }
}
