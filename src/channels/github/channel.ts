// A channel for the issues and pull requests of GitHub.
import { createPrivateKey } from "node:crypto";
import { z } from "zod";
import type { Channel } from "../../agents/definitions/define-channel.ts";
import { failure } from "../../core/failure.ts";
import { parseJson } from "../../core/input/json.ts";
import { fields } from "../../files/mistakes.ts";
import { badSignature, ignored, jsonIn, ServiceError } from "../http.ts";
import { apiUrl, configured, secret } from "../options.ts";
import { endingOf, questionOf } from "../wording.ts";
import { GithubApi } from "./api.ts";
import { postComment, threadKey } from "./comments.ts";
import { type Trigger, triggerOf } from "./events.ts";

export type GithubOptions = {
  readonly webhookSecret: string | undefined;
  /** The word that calls the agent, such as `@reviewer`. */
  readonly mention: string;
  /** Whether opening a pull request, or pushing to one, starts a turn too. */
  readonly pullRequests?: boolean | undefined;
  /** For GitHub Enterprise Server, `https://HOST/api/v3`. */
  readonly baseUrl?: string | undefined;
} & (
  | { readonly token: string | undefined }
  | { readonly appId: string | number | undefined; readonly privateKey: string | undefined }
);

const OPTIONS = fields({
  webhookSecret: secret,
  token: secret.optional(),
  appId: z.union([secret, z.int().transform(String)]).optional(),
  privateKey: secret.optional(),
  mention: z.string().regex(/^[@/]?\w[\w/.-]*$/, "must be one word, such as @reviewer."),
  pullRequests: z.boolean().default(false),
  baseUrl: apiUrl.default("https://api.github.com"),
}).refine(
  ({ token, appId, privateKey }) => (token ? !appId && !privateKey : appId && privateKey),
  "Give either token, or appId and privateKey.",
);

/** GitHub gives a delivery ten seconds. */
const LOOK_UP_MS = 8000;
/** GitHub's `permission` folds each role into admin, write, read or none. These are also the roles that can push. */
const WRITERS = ["admin", "maintain", "write"];

export function githubChannel(options: GithubOptions): Channel {
  return configured(OPTIONS, options, ["webhookSecret", "token", "appId", "privateKey"], (settings) => {
    const { webhookSecret, token, appId = "", privateKey = "", mention, baseUrl } = settings;
    const api = new GithubApi(baseUrl, token ? { token } : { appId, privateKey: pemOf(privateKey) });
    return {
      async receive(request, inbox) {
        const { verify } = await import("@octokit/webhooks-methods");
        const [body, signature] = [await request.text(), request.headers.get("x-hub-signature-256") ?? ""];
        if (!(await verify(webhookSecret, body, signature).catch(() => false))) throw badSignature();
        const trigger = triggerOf(request.headers.get("x-github-event") ?? "", parseJson(jsonIn(body)), settings);
        if (typeof trigger === "string") return ignored(trigger);

        const { id, repository, number, sender, title, text, context, url } = trigger;
        const signal = AbortSignal.timeout(LOOK_UP_MS);
        if (!(await mayWrite(api, trigger, signal))) return ignored(`${sender} has no write access to ${repository}.`);
        const revision = trigger.isPullRequest ? await revisionOf(api, trigger, signal) : undefined;
        const started = await inbox.send({
          id,
          key: threadKey(repository, number),
          sender: { id: sender, type: "user" },
          title,
          text,
          context,
          metadata: { repository, number, url },
          revision,
          newTurn: !trigger.isComment,
        });
        return Response.json(started, { status: 202 });
      },
      on: {
        "question.asked": (event, reply) =>
          postComment(api, questionOf(event, `To answer, write a comment with \`${mention}\`.`), event, reply),
        "approval.requested": (event, reply) =>
          postComment(api, `_I am waiting for approval to use \`${event.tool}\`, in Caretgate._`, event, reply),
        "turn.settled": (event, reply) => {
          const answer = event.outcome === "completed" && (event.answer || event.text);
          return postComment(api, answer || endingOf(event, reply.sessionId), event, reply);
        },
      },
    };
  });
}

/** An event's `author_association` cannot tell: a member or a collaborator may only be able to read. */
async function mayWrite(api: GithubApi, { repository, sender }: Trigger, signal: AbortSignal): Promise<boolean> {
  const path = `/collaborators/${encodeURIComponent(sender)}/permission`;
  try {
    const access = await api.request<{ permission: string; role_name?: string }>(repository, path, { signal });
    return WRITERS.includes(access.permission) || WRITERS.includes(access.role_name ?? "");
  } catch (caught) {
    if (caught instanceof ServiceError && caught.reason === 404) return false;
    throw caught;
  }
}

/** A comment's event lacks the commits, and any event can arrive late, so GitHub is asked. */
async function revisionOf(api: GithubApi, { repository, number }: Trigger, signal: AbortSignal) {
  const pull = await api.request<Record<"head" | "base", { sha: string }>>(repository, `/pulls/${number}`, { signal });
  return { head: pull.head.sha, base: pull.base.sha };
}

/** In a variable, a key often has `\n` written out. */
function pemOf(privateKey: string): string {
  try {
    return String(createPrivateKey(privateKey.replaceAll("\\n", "\n")).export({ type: "pkcs8", format: "pem" }));
  } catch {
    throw failure("privateKey: must be the text of the App's .pem file.");
  }
}
