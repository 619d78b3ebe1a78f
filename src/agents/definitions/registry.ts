import { join, resolve } from "node:path";
import { CaretgateError } from "../../core/error.ts";
import { failure } from "../../core/failure.ts";
import type { Agent, Roster } from "./agent.ts";
import { type LoadOptions, loadAgent } from "./load.ts";
import { PARTS } from "./names.ts";
import { entriesOf, isFolder, Reading } from "./reading.ts";

export { isFolder };

interface Loaded {
  readonly reading: Reading;
  readonly agent: Promise<Agent>;
}

/** An agent is read again when one of its files has changed, and is otherwise the same object. */
export function openRoster({ dir, ...options }: LoadOptions & { readonly dir: string }): Roster {
  const root = resolve(dir);
  const loaded = new Map<string, Loaded>();
  const names = (): string[] => entriesOf(root).filter((name) => isFolder(join(root, name)));

  async function load(name: string, reading: Reading): Promise<Agent> {
    const folder = join(root, name);
    // The folder may be a link to somewhere that the caller does not know of.
    const protectedPaths = { ...options.protectedPaths, readOnly: [...options.protectedPaths.readOnly, folder] };
    const agent = await loadAgent(folder, reading, { ...options, protectedPaths });
    if (reading.mistakes.length > 0) throw failure(reading.mistakes.join("\n"));
    return agent;
  }

  return {
    names: async () => names(),
    async get(name) {
      const known = loaded.get(name);
      if (known?.reading.isCurrent()) return known.agent;
      if (!names().includes(name)) {
        const choices = names().length > 0 ? `The agents are ${names().join(", ")}.` : "There are none.";
        throw new CaretgateError("not_found", `There is no agent ${JSON.stringify(name.slice(0, 100))}. ${choices}`);
      }
      const reading = new Reading();
      const agent = load(name, reading);
      loaded.set(name, { reading, agent });
      // The cure may lie outside the folder, as when a package gets installed.
      agent.catch(() => loaded.get(name)?.agent === agent && loaded.delete(name));
      return agent;
    },
  };
}

/** Tells one agent's folder from a folder of agents. */
export function isAgentFolder(dir: string): boolean {
  return entriesOf(dir).some((entry) => PARTS.instructions.test(entry) || PARTS.config.test(entry));
}
