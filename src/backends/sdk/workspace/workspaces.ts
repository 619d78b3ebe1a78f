import { existsSync } from "node:fs";
import { mkdir, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type {
  AgentOptions,
  CursorAgentPlatform,
  LocalSubagentResourceProviderFields,
  McpServerConfig,
  ToolName,
} from "@cursor/sdk";
import { LRUCache } from "lru-cache";
import type { Workspace } from "../../../core/backend.ts";
import { CaretgateError } from "../../../core/error.ts";
import { cursorError } from "../../cursor/errors.ts";
import type { RunLink, ToolEnvironment } from "../environment.ts";
import { readFailure } from "../failure.ts";
import type { Runtime } from "../runtime.ts";
import { storeOver } from "../store.ts";
import { Builtins } from "./builtins.ts";
import { OWN_SERVER } from "./calls.ts";
import { Hooks } from "./hooks.ts";
import { projectIn } from "./saved-output.ts";

type Release = () => Promise<void>;

/** The built-in tools that agents get. Subagents and tools that run at Cursor, such as web search, bypass our hooks. */
const TOOLS: ToolName[] = ["shell", "read", "edit", "delete", "grep", "glob", "ls", "fetch", "mcp", "await"];
/** The tool that types into a running shell. It is disallowed, since its hook sees only the input's length. */
const SHELL_INPUT: ToolName = "writeShellStdin";
const SHELL_NOTE =
  "Each shell command starts in the workspace's root, unless the call names a working directory. " +
  "A `cd` does not carry over to the next command.";
/** How many workspaces stay set up between runs, besides those that were prewarmed. */
const RECENT_WORKSPACES = 16;

/** The SDK's set-up for each workspace, which lasts while anyone holds a lease on it. */
export class Workspaces {
  readonly runtime: Runtime;
  readonly #hooks: Hooks;
  readonly #prewarmed = new Map<string, Release>();
  readonly #recent = new LRUCache<string, Release>({ max: RECENT_WORKSPACES, dispose: (release) => void release() });
  /** How many leases there are on each path. */
  readonly #leases = new Map<string, number>();
  #sdk: Promise<CursorAgentPlatform> | undefined;

  private constructor(runtime: Runtime, hooks: Hooks) {
    this.runtime = runtime;
    this.#hooks = hooks;
  }

  static async create(runtime: Runtime): Promise<Workspaces> {
    return new Workspaces(runtime, await Hooks.listen());
  }

  async prewarm(workspace: Workspace): Promise<void> {
    const key = JSON.stringify(workspace);
    // The set-up itself passes over a refused key and an unreachable service.
    const [release, reached] = await Promise.allSettled([this.#lease(workspace), this.#reachCursor()]);
    if (release.status === "rejected") throw release.reason;
    if (reached.status === "rejected") {
      await release.value();
      throw cursorError(readFailure(reached.reason), this.runtime.apiKey);
    }
    void this.#prewarmed.get(key)?.();
    this.#prewarmed.set(key, release.value);
  }

  environmentFor({ outputDir, session, ...workspace }: Workspace, system: string, run: RunLink): ToolEnvironment {
    const key = JSON.stringify(workspace);
    const project = outputDir && projectIn(outputDir);
    const builtins = new Builtins(workspace.path, run, project, session);
    let retired = false;
    let hookTrial: Promise<void> | undefined;
    builtins.onUnasked = () => {
      hookTrial ??= this.#hooks.verifyAgain().then(() => {
        hookTrial = undefined;
      }, run.fail);
    };
    return {
      // The SDK's only rules outside the workspace are in the home folder, which all agents share.
      lead: `${system}\n\n${SHELL_NOTE} ${session?.note ?? ""}`.trim(),
      enter: async (agentId) => {
        if (outputDir) await mkdir(outputDir, { recursive: true, mode: 0o700 });
        const release = await this.#lease(workspace);
        retired = false;
        this.#hooks.listeners.set(agentId, (payload) => builtins.onHook(payload));
        return {
          sdk: await this.#platform(),
          cwd: homedir(),
          options: this.#options(workspace, project),
          retire: async () => {
            retired = true;
            await this.#retire(key);
          },
          leave: () => {
            this.#hooks.listeners.delete(agentId);
            builtins.endRun();
            if (retired) void release();
            else this.#recent.set(key, release);
          },
        };
      },
      onToolUpdate: (update) => builtins.onUpdate(update),
      beforeEnd: async () => await hookTrial,
      onStepEnd: () => builtins.endStep(),
    };
  }

  #platform(): Promise<CursorAgentPlatform> {
    this.#sdk ??= import("@cursor/sdk").then(({ createAgentPlatform }) =>
      createAgentPlatform({ localStore: storeOver(this.runtime.agentStates), workspaceRef: homedir() }),
    );
    return this.#sdk;
  }

  async #reachCursor(): Promise<void> {
    await (await this.#platform()).resolveLocalModelSelection({ id: "auto" }, this.runtime.apiKey, this.runtime.teamId);
  }

  async #retire(key: string): Promise<void> {
    this.#sdk = undefined;
    this.#recent.delete(key);
    const release = this.#prewarmed.get(key);
    this.#prewarmed.delete(key);
    await release?.();
  }

  /** Sets a workspace up, until released. The SDK reads the hooks file only then, so it is checked before and after. */
  async #lease(workspace: Workspace): Promise<Release> {
    await checkWorkspace(workspace);
    const sdk = await this.#platform();
    try {
      this.#hooks.repair();
    } catch (cause) {
      throw ungated(cause);
    }
    await this.#hooks.verify();
    const release = await sdk
      .prewarmLocalWorkspace(this.#options(workspace))
      .catch((error: unknown) => {
        const failure = readFailure(error);
        if (!/sandboxing is not supported/.test(failure.message)) throw cursorError(failure, this.runtime.apiKey);
        throw unusable(workspace, "needs a sandbox, and this host cannot provide one");
      })
      .finally(() => this.runtime.restoreTls());
    if (this.#hooks.intact) return this.#counted(workspace.path, release);
    await release();
    throw ungated(new Error("The hooks file changed while the SDK was setting up a workspace."));
  }

  #counted(path: string, release: Release): Release {
    this.#leases.set(path, (this.#leases.get(path) ?? 0) + 1);
    return async () => {
      await release();
      const left = (this.#leases.get(path) ?? 0) - 1;
      if (left > 0) this.#leases.set(path, left);
      else if (this.#leases.delete(path)) await this.runtime.scratch.removeProject(path);
    };
  }

  #options({ path, sandbox, mcpServers }: Workspace, projectDir?: string): AgentOptions {
    // Runs in one workspace would share a project folder. The SDK's types leave this field out, and if it were ever
    // ignored, output would go to the worker's home, which no session can read.
    const resources = projectDir
      ? { resourceProviderOptions: { projectDir } as LocalSubagentResourceProviderFields }
      : {};
    return {
      apiKey: this.runtime.apiKey,
      teamId: this.runtime.teamId,
      tools: TOOLS,
      disallowedTools: [SHELL_INPUT],
      mcpServers: mcpServers as Record<string, McpServerConfig>,
      local: {
        cwd: path,
        settingSources: ["user"],
        enableAgentRetries: false,
        sandboxOptions: { enabled: sandbox },
        ...resources,
      },
    };
  }
}

async function checkWorkspace(workspace: Workspace): Promise<void> {
  const { path, sandbox, mcpServers } = workspace;
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isDirectory()) throw unusable(workspace, "is not a folder");
  if (OWN_SERVER in mcpServers) throw unusable(workspace, `has an MCP server with the reserved name "${OWN_SERVER}"`);
  // The SDK reads this file whatever `settingSources` says.
  if (sandbox && existsSync(join(path, ".cursor", "sandbox.json"))) {
    throw unusable(workspace, "has a .cursor/sandbox.json, which could widen its own sandbox");
  }
}

function unusable({ path }: Workspace, problem: string): CaretgateError {
  return new CaretgateError("invalid_request", `The workspace ${path} ${problem}.`);
}

function ungated(cause: unknown): CaretgateError {
  const message = "The hooks file that gates built-in tools is damaged, so the agent was not started.";
  return new CaretgateError("internal", message, { cause });
}
