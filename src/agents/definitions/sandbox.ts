// The settings in agent.ts that say how an agent's commands are run.
import { z } from "zod";
import { fields } from "../../files/mistakes.ts";
import { followLinks, isInside } from "../../policy/paths.ts";
import { allowsHost, parseHost } from "../../sandbox/hosts.ts";
import type { Sandbox } from "../../sandbox/settings.ts";
import type { Agent } from "./agent.ts";
import type { AgentConfig } from "./define.ts";

const line = z
  .string()
  .trim()
  .min(1, "is empty.")
  .regex(/^[^\0\r\n]*$/, "must be one line.");
const host = line.refine(parseHost, "must be a host, host:port or *.domain, with no scheme or path.");
const path = line.refine((given) => !given.includes("*"), "must be a file or a folder, not a pattern.");
const bounds = fields({ network: z.array(host), read: z.array(path), write: z.array(path) }).partial();

export const SHELL_SETTINGS = {
  // Not a union, which could not say what is wrong inside the object.
  sandbox: z.unknown().transform((given, context) => {
    if (typeof given === "boolean") return given;
    const result = bounds.safeParse(given);
    for (const { path, message } of result.error?.issues ?? []) context.addIssue({ code: "custom", path, message });
    return result.data ?? z.NEVER;
  }),
  env: z.record(z.string(), z.string().regex(/^[^\0]*$/, "has a NUL character.")).superRefine((env, context) => {
    for (const name of Object.keys(env)) {
      const refuse = (message: string): void => context.addIssue({ code: "custom", path: [name], message });
      if (!/^[A-Za-z_]\w*$/.test(name)) refuse("is not a variable's name.");
      if (name === "HOME" || name === "TMPDIR") refuse("cannot be set: each session has its own.");
    }
  }),
  git: fields({ name: line, email: line }),
};

/** A list that a subagent leaves out is its parent's. */
export function sandboxOf(
  given: AgentConfig["sandbox"],
  parent: Agent["sandbox"] = false,
  absolute: (path: string) => string,
): Agent["sandbox"] {
  if (typeof given !== "object") return given ?? parent;
  const inherited: Partial<Sandbox> = typeof parent === "object" ? parent : {};
  return {
    network: given.network ?? inherited.network ?? [],
    read: given.read?.map(absolute) ?? inherited.read ?? [],
    write: given.write?.map(absolute) ?? inherited.write ?? [],
  };
}

/** Says how a subagent's sandbox is looser than its parent's, if it is. */
export function looseness(own: Agent["sandbox"], parent: Agent["sandbox"]): string | undefined {
  if (!parent || own === parent) return undefined;
  if (typeof own === "boolean") return "a subagent cannot leave its parent's sandbox.";
  // Cursor's sandbox reads everything, and reaches no host.
  const allowed = parent === true ? { network: [], read: own.read, write: [] } : parent;
  const outside = (paths: readonly string[], folders: readonly string[]): string[] =>
    paths.filter((path) => !folders.some((folder) => isInside(followLinks(path), followLinks(folder))));
  const added = [
    ...own.network.filter((entry) => {
      const pattern = parseHost(entry);
      return !pattern || !allowsHost(allowed.network, pattern);
    }),
    ...outside(own.read, [...allowed.read, ...allowed.write]),
    ...outside(own.write, allowed.write),
  ];
  return added.length > 0 ? `a subagent cannot add to its parent's sandbox, as ${added.join(", ")} would.` : undefined;
}
