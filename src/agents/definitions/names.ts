// What the things in an agent's folder are called.
import { join } from "node:path";
import { distance } from "fastest-levenshtein";

export const PARTS = {
  instructions: /^instructions\.md$/i,
  config: /^agent\.m?[jt]s$/i,
  rules: /^policy\.ya?ml$/i,
  functions: /^policy\.m?[jt]s$/i,
  tools: /^tools$/i,
  skills: /^skills$/i,
  subagents: /^subagents$/i,
  channels: /^channels$/i,
  files: /^files$/i,
};

/** The tool that an agent with a checkout is given. */
export const GIT_PUSH = "git_push";

/** The tool that an agent with `askUser` is given. */
export const ASK_USER = "ask_user";

/** What providers accept as a tool's name, which a subagent's also is. */
export const NAME = /^[A-Za-z0-9][\w-]{0,63}$/;
export const NAME_RULE = 'A name has up to 64 letters, digits, "-" and "_".';

/** Files that look meant for us, and would be ignored. */
export function misnamed(dir: string, entry: string): string[] {
  const name = entry.toLowerCase();
  if (Object.values(PARTS).some((part) => part.test(name)) || /(~|\.(bak|orig|swp|md))$/.test(name)) return [];
  const meant = /^polic(y|ies)(\.(ya?ml|json|toml|txt|c[jt]s))*$|^policies\.m?[jt]s$/.test(name)
    ? "policy.yaml or policy.ts"
    : /^agent\.(ya?ml|json|toml|c[jt]s)$/.test(name)
      ? "agent.ts"
      : ["policy.yaml", "policy.yml", "policy.ts", "agent.ts", "tools", "skills", "subagents", "channels"].find(
          (known) => distance(name, known) <= (known.length > 8 ? 2 : 1),
        );
  return meant ? [`${join(dir, entry)}: is not read. Did you mean ${meant}?`] : [];
}
