import { join, resolve } from "node:path";
import { CaretgateError } from "../../core/error.ts";
import { failure } from "../../core/failure.ts";
import type { Agent, AgentRegistry } from "./agent.ts";
import { entriesOf, FolderReader, isFolder } from "./folder-reader.ts";
import { type LoadOptions, loadAgent } from "./load.ts";
import { PARTS } from "./names.ts";

export { isFolder };

interface Loaded {
  readonly reader: FolderReader;
  readonly agent: Promise<Agent>;
  /** How many loads before this one failed on the same files. */
  readonly failures: number;
  /** When to load it again though no file has changed: never, unless it has failed. */
  retryAt: number;
}

const FIRST_RETRY_MS = 1000;

/**
 * An agent is read again when one of its files has changed, and is otherwise the same object. A broken one is also
 * tried again after a wait, in case the cause was not in a file. The wait doubles, since Node never frees a module.
 */
export function openRegistry({ dir, ...options }: LoadOptions & { readonly dir: string }): AgentRegistry {
  const root = resolve(dir);
  const loaded = new Map<string, Loaded>();
  const names = (): string[] => entriesOf(root).filter((name) => isFolder(join(root, name)));

  async function load(name: string, reader: FolderReader): Promise<Agent> {
    const folder = join(root, name);
    // The folder may be a link to somewhere that the caller does not know of.
    const protectedPaths = { ...options.protectedPaths, readOnly: [...options.protectedPaths.readOnly, folder] };
    const agent = await loadAgent(folder, reader, { ...options, protectedPaths });
    if (reader.mistakes.length > 0) throw failure(reader.mistakes.join("\n"));
    return agent;
  }

  return {
    names: async () => names(),
    async get(name) {
      const known = loaded.get(name);
      const unchanged = known?.reader.isCurrent() ? known : undefined;
      if (unchanged && Date.now() < unchanged.retryAt) return unchanged.agent;
      if (!names().includes(name)) {
        loaded.delete(name);
        const choices = names().length > 0 ? `The agents are ${names().join(", ")}.` : "There are none.";
        throw new CaretgateError("not_found", `There is no agent ${JSON.stringify(name.slice(0, 100))}. ${choices}`);
      }
      const reader = new FolderReader();
      const agent = load(name, reader);
      const failures = unchanged ? unchanged.failures + 1 : 0;
      const entry: Loaded = { reader, agent, failures, retryAt: Number.POSITIVE_INFINITY };
      loaded.set(name, entry);
      agent.catch(() => {
        entry.retryAt = Date.now() + FIRST_RETRY_MS * 2 ** failures;
      });
      return agent;
    },
  };
}

/** The same agents, of which those that name no `workspaceRoots` have whatever `roots` holds at the time. */
export function withDefaultRoots(registry: AgentRegistry, roots: Iterable<string>): AgentRegistry {
  return {
    names: () => registry.names(),
    async get(name) {
      const agent = await registry.get(name);
      return agent.workspaceRoots.length > 0 ? agent : { ...agent, workspaceRoots: [...roots] };
    },
  };
}

/** Tells one agent's folder from a folder of agents. */
export function isAgentFolder(dir: string): boolean {
  return entriesOf(dir).some((entry) => PARTS.instructions.test(entry) || PARTS.config.test(entry));
}
