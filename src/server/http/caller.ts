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

/** Where the client reaches the gateway, for a link that only that client is shown. */
export function originOf({ headers, protocol, host }: FastifyRequest): string {
  const forwarded = (name: string): string | undefined => headers[`x-forwarded-${name}`]?.toString().split(",")[0];
  const url = URL.parse(`${forwarded("proto") === "https" ? "https" : protocol}://${forwarded("host") ?? host}`);
  return url?.origin ?? "";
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
