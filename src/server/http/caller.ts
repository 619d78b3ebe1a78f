import type { FastifyRequest } from "fastify";
import type { Principal } from "../../accounts/account.ts";
import type { Caller } from "../../gateway/request.ts";

/** Where Codex, Claude Code and opencode give a subagent an id of its own. */
const BRANCH_HEADERS = ["thread-id", "x-claude-code-agent-id", "x-opencode-session-id"];

/** Every header that a caller is read from. */
export const CALLER_HEADERS = ["user-agent", ...BRANCH_HEADERS];

export function principalOf({ person, namedKey }: FastifyRequest): Principal {
  return { owner: person.name, keyName: namedKey?.name };
}

export function callerOf({ id, headers, person, namedKey }: FastifyRequest): Caller {
  // The first product in the user agent, such as `codex_exec/0.177.3`.
  const client = /^[\w./@+-]{1,64}/.exec(headers["user-agent"] ?? "")?.[0] ?? "unknown";
  return {
    requestId: id,
    client,
    owner: person.name,
    keyName: namedKey?.name,
    branch: BRANCH_HEADERS.map((name) => headers[name] ?? "").join("\n"),
  };
}
