// Reads GitHub's webhook events.
import { z } from "zod";
import { parseBody } from "../../core/input/parse.ts";
import { MARKER } from "./comments.ts";

/** An event that asks for a turn, if its sender may. */
export interface Trigger {
  /** Made of the signed body. `X-GitHub-Delivery` is not signed, so a replay could change it. */
  readonly id: string;
  readonly repository: string;
  readonly number: number;
  readonly isPullRequest: boolean;
  /** Otherwise the pull request has been opened or changed. */
  readonly isComment: boolean;
  readonly sender: string;
  readonly title: string;
  readonly text: string;
  readonly context: string;
  readonly url: string;
}

const MAX_QUOTED = 8000;

const account = z.object({ login: z.string(), type: z.string().optional() });
const thread = z.object({
  number: z.int(),
  title: z.string(),
  body: z.string().nullish(),
  html_url: z.string(),
  user: account.nullish(),
  updated_at: z.string().nullish(),
  draft: z.boolean().optional(),
  head: z.object({ sha: z.string() }).optional(),
  pull_request: z.unknown().optional(),
});
const comment = z.object({
  id: z.number(),
  body: z.string().nullish(),
  html_url: z.string(),
  path: z.string().optional(),
  diff_hunk: z.string().optional(),
});
const EVENT = z.object({
  repository: z.object({ full_name: z.string() }),
  sender: account,
  issue: thread.optional(),
  pull_request: thread.optional(),
  comment: comment.optional(),
  review: comment.optional(),
});

const COMMENTS = ["issue_comment.created", "pull_request_review_comment.created", "pull_request_review.submitted"];
const CHANGES: Readonly<Record<string, string>> = {
  "pull_request.opened": "I opened this pull request.",
  "pull_request.reopened": "I reopened this pull request.",
  "pull_request.ready_for_review": "I marked this pull request as ready for review.",
  "pull_request.synchronize": "I pushed to this pull request.",
};

/** Gives the trigger, or why the event is none. */
export function triggerOf(
  name: string,
  payload: unknown,
  { mention, pullRequests }: { readonly mention: string; readonly pullRequests: boolean },
): Trigger | string {
  const kind = `${name}.${parseBody(z.object({ action: z.string().optional() }), payload).action}`;
  const change = pullRequests ? CHANGES[kind] : undefined;
  if (!change && !COMMENTS.includes(kind)) return "The channel does not act on this kind of event.";
  const event = parseBody(EVENT, payload);
  const where = event.pull_request ?? event.issue;
  const said = event.comment ?? event.review;
  const text = change ?? said?.body ?? "";
  if (!where) return "It names no issue or pull request.";
  if (event.sender.type === "Bot" || text.startsWith(MARKER)) return "It comes from a bot.";
  if (change && where.draft) return "The pull request is a draft.";
  if (!change && !mentions(text, mention)) return `It does not mention ${mention}.`;

  const repository = event.repository.full_name;
  const { number, title, body, user, head, updated_at } = where;
  const isPullRequest = Boolean(event.pull_request ?? where.pull_request);
  const context = [
    `${isPullRequest ? "Pull request" : "Issue"} ${repository}#${number}, by ${user?.login ?? "ghost"}: ${title}`,
    body?.slice(0, MAX_QUOTED),
    said?.diff_hunk && `The comment is on ${said.path}, at the end of:\n${said.diff_hunk.slice(-MAX_QUOTED)}`,
  ];
  return {
    id: `${kind} ${repository}#${number} ${said ? said.id : `${head?.sha} ${updated_at}`}`,
    repository,
    number,
    isPullRequest,
    isComment: !change,
    sender: event.sender.login,
    title,
    text,
    context: context.filter(Boolean).join("\n\n"),
    url: (said ?? where).html_url,
  };
}

/** As GitHub has it: a whole word in any letter case, outside code. A quotation does not count either. */
function mentions(text: string, mention: string): boolean {
  const own = text.replace(/^ {0,3}>.*/gm, "").replace(/```.*?(```|$)|`[^`\n]*`/gs, " ");
  const word = mention.replace(/[^\w@-]/g, "\\$&");
  return new RegExp(`(?<![\\w@/-])${word}(?![\\w/-])`, "i").test(own);
}
