// A channel for mentions and direct messages in Slack.
import { z } from "zod";
import type { Channel, Inbox, ReplyContext } from "../../agents/definitions/define-channel.ts";
import { parseJson } from "../../core/input/json.ts";
import { fields } from "../../files/mistakes.ts";
import { badSignature, jsonIn } from "../http.ts";
import { apiUrl, configured, secret } from "../options.ts";
import { endingOf, questionOf } from "../wording.ts";
import { type SlackApi, slackApi } from "./api.ts";
import { approvalMessage, decidedMessage, markdown } from "./blocks.ts";
import { handlePayload, isSigned } from "./events.ts";
import { holdSocket } from "./socket.ts";
import { Thread, type ThreadState } from "./thread.ts";

export type SlackOptions = {
  readonly botToken: string | undefined;
  /** Who may start a turn: member ids, or anyone in the app's workspace. */
  readonly users: readonly string[] | "workspace";
  /** The member ids of those who may decide approvals. */
  readonly approvers?: readonly string[] | undefined;
  readonly apiUrl?: string | undefined;
} & ({ readonly signingSecret: string | undefined } | { readonly appToken: string | undefined });

const members = z.array(
  z
    .string()
    .trim()
    .regex(/^[UW][A-Z0-9]+$/, 'must be a member id such as "U0123ABCD", from "Copy member ID" in a profile.'),
);

const OPTIONS = fields({
  botToken: secret,
  signingSecret: secret.optional(),
  appToken: secret.optional(),
  users: z.union([members, z.literal("workspace")], 'must say who may start a turn: member ids, or "workspace".'),
  approvers: members.default([]),
  apiUrl: apiUrl.default("https://slack.com/api"),
}).refine((given) => given.signingSecret ?? given.appToken, "Give signingSecret, or appToken for Socket Mode.");

const URL_CHECK = z.object({ type: z.literal("url_verification"), challenge: z.string() });
const MAX_QUESTION_LENGTH = 10_000;

export function slackChannel(options: SlackOptions): Channel {
  return configured(OPTIONS, options, ["botToken", "signingSecret", "appToken"], (settings): Channel<ThreadState> => {
    const { botToken, signingSecret, appToken, approvers, apiUrl } = settings;
    const api = slackApi(apiUrl, botToken);
    const into = (inbox: Inbox) => (payload: unknown) => handlePayload(payload, inbox, api, settings);
    return {
      ...(signingSecret && {
        async receive(request, inbox) {
          const bytes = Buffer.from(await request.arrayBuffer());
          if (!isSigned(request.headers, bytes, signingSecret)) throw badSignature();
          const payload = parseJson(jsonIn(new TextDecoder().decode(bytes)));
          const check = URL_CHECK.safeParse(payload).data;
          if (check) return Response.json({ challenge: check.challenge });
          await into(inbox)(payload);
          return new Response();
        },
      }),
      ...(appToken && { listen: (inbox, signal) => holdSocket(slackApi(apiUrl, appToken), into(inbox), signal) }),
      on: replies(api, approvers.length > 0),
    };
  });
}

function replies(api: SlackApi, hasApprovers: boolean): Channel<ThreadState>["on"] {
  async function inThread(reply: ReplyContext<ThreadState>, work: (thread: Thread) => Promise<unknown>) {
    const thread = new Thread(api, reply);
    await work(thread);
    return thread.state;
  }
  return {
    text: (_, reply) => inThread(reply, (thread) => thread.write()),
    "question.asked": (event, reply) => {
      const how = reply.key?.startsWith("D") ? "Answer in this thread." : "To answer, mention me in this thread.";
      const text = questionOf(event, how).slice(0, MAX_QUESTION_LENGTH).toWellFormed();
      return inThread(reply, (thread) => thread.interject(event.questionId, markdown(text)));
    },
    "approval.requested": (event, reply) =>
      inThread(reply, async (thread) => {
        const { asked, open } = approvalMessage(event, hasApprovers);
        const ts = await thread.interject(event.approvalId, open);
        thread.state.approvals[event.approvalId] = { ts, content: asked };
      }),
    "approval.resolved": (event, reply) =>
      inThread(reply, async (thread) => {
        const message = thread.state.approvals[event.approvalId];
        if (message) await thread.update(message.ts, decidedMessage(message.content, event));
        delete thread.state.approvals[event.approvalId];
      }),
    "turn.settled": (event, reply) => {
      const isAnswered = event.outcome === "completed" && reply.text;
      const text = isAnswered ? reply.text : `${reply.text}\n\n${endingOf(event, reply.sessionId)}`;
      return inThread(reply, (thread) => thread.write(text));
    },
  };
}
