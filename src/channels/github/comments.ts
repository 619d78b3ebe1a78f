// Replies in an issue or a pull request.
import type { ReplyContext } from "../../agents/definitions/define-channel.ts";
import { CaretgateError } from "../../core/error.ts";
import type { SessionEvent } from "../../core/session.ts";
import { piecesOf } from "../wording.ts";
import type { GithubApi } from "./api.ts";

/** Starts each comment of ours, unseen. By it a channel knows its own words, and whether a reply has gone out. */
export const MARKER = "<!-- caretgate ";

/** GitHub takes 65,536 characters. */
const MAX_LENGTH = 60_000;
const PAGE = 100;
const CLOCK_SKEW_MS = 10 * 60_000;

export function threadKey(repository: string, number: number): string {
  return `${repository}#${number}`;
}

export async function postComment(
  api: GithubApi,
  text: string,
  { seq, at }: SessionEvent,
  { key, turnId, isRetry, signal }: ReplyContext<unknown>,
): Promise<void> {
  const [, repository, number] = /^([\w-]+\/(?!\.+#)[\w.-]+)#(\d+)$/.exec(key ?? "") ?? [];
  if (!repository) throw new CaretgateError("invalid_request", "The session's key is not like owner/name#7.");
  const path = `/issues/${number}/comments`;

  const posted = new Set<string | undefined>();
  const since = new Date(at - CLOCK_SKEW_MS).toISOString().replace(/\.\d+/, "");
  for (let page = 1, isFull = isRetry; isFull; page++) {
    const query = `?since=${since}&per_page=${PAGE}&page=${page}`;
    const comments = await api.request<{ body?: string }[]>(repository, path + query, { signal });
    for (const { body } of comments) posted.add(body?.split(/\r?\n/, 1)[0]);
    isFull = comments.length === PAGE;
  }
  for (const piece of piecesOf(text, MAX_LENGTH)) {
    const marker = `${MARKER}${turnId} ${seq} ${piece.from} -->`;
    if (!posted.has(marker))
      await api.request(repository, path, { body: { body: `${marker}\n${piece.text}` }, signal });
  }
}
