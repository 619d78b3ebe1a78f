import type { FastifyRequest } from "fastify";
import type { Caller } from "../gateway/request.ts";

const OWNER = "owner";

/** Where Codex, Claude Code and opencode give a subagent an id of its own. */
const BRANCH_HEADERS = ["thread-id", "x-claude-code-agent-id", "x-opencode-session-id"];

export function callerOf({ headers }: FastifyRequest): Caller {
  return { owner: OWNER, branch: BRANCH_HEADERS.map((name) => headers[name] ?? "").join("\n") };
}
