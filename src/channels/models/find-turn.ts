// Finds the session that a chat is in, and the turn that answers its request.
import { MAX_HISTORY, type NewMessage } from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import { newId } from "../../core/ids.ts";
import { type ClientPart, type JsonObject, textOf } from "../../core/transcript.ts";
import type { Attachments } from "../../gateway/attachments/attachments.ts";
import type { Bookmark, Bookmarks, Progress, Sending } from "../../store/bookmarks.ts";
import { lastEventOf, openQuestionOf } from "../watch-turn.ts";
import type { Chat } from "./chat.ts";

export interface ChatRequest {
  readonly id: string;
  readonly agent: string;
  readonly chat: Chat;
  readonly attachments: Attachments;
  readonly outputSchema: JsonObject | undefined;
  readonly sessions: Sessions;
}

/** A bookmark whose message has been sent. */
export type Placed = Bookmark & { readonly progress: { readonly turnId: string } };

/** A first message may equally begin a new chat, so it is taken for a retry only this long, or while its turn lasts. */
const RETRY_WINDOW_MS = 10 * 60_000;

const NEXT_TURN: Sending = { ifBusy: "queue", newTurn: true };

export async function findTurn(bookmarks: Bookmarks, request: ChatRequest): Promise<Placed> {
  const { chat } = request;
  // Another pass is for when another request has just taken the bookmark.
  for (;;) {
    const found = await bookmarks.find(chat.candidates);
    const retried = found.find((bookmark) => chat.repeats(bookmark) && bookmark.progress.reply?.ending !== "answered");
    const followed = await followedAmong(found, request);
    let placed: Placed | undefined;
    if (retried && (await isCurrent(request, retried))) placed = await retry(bookmarks, request, retried);
    else if (followed && (await isCurrent(request, followed))) placed = await followUp(bookmarks, request, followed);
    else placed = await begin(bookmarks, request);
    if (placed) return placed;
  }
}

/** Chats may begin alike. A whole reply tells them apart best, and one that is still being written is another chat's. */
async function followedAmong(
  found: readonly Bookmark[],
  { chat, sessions }: ChatRequest,
): Promise<Bookmark | undefined> {
  const fitting = found.filter((bookmark) => chat.lengthAt(bookmark) !== undefined);
  const replied = fitting.filter(({ progress }) => progress.reply);
  const best = replied.find(({ progress }) => progress.reply?.ending !== "broken") ?? replied[0];
  if (best || !fitting[0]) return best;
  // No reply is recorded by a node that dies.
  const { status } = await sessions.get(fitting[0].sessionId);
  return status === "idle" || status === "waiting" ? fitting[0] : undefined;
}

async function isCurrent({ chat, sessions }: ChatRequest, { sessionId, updatedAt }: Bookmark): Promise<boolean> {
  if (chat.firstNewIndex > 0 || Date.now() - updatedAt < RETRY_WINDOW_MS) return true;
  return (await sessions.get(sessionId)).status !== "idle";
}

/** A turn that is under way or complete is not run again. After any other, the agent gets the message once more. */
async function retry(bookmarks: Bookmarks, request: ChatRequest, from: Bookmark): Promise<Placed | undefined> {
  const { reply: _reply, ...progress } = from.progress;
  const last = await lastEventOf(request.sessions, from.sessionId);
  const hasFailed = last.type === "turn.settled" && last.turnId === progress.turnId && last.outcome !== "completed";
  const length = request.chat.firstNewIndex;
  return advance(bookmarks, request, from, hasFailed ? newProgress(request, last.seq) : progress, length);
}

/**
 * After a pause, the reply takes up where the last one stopped. A turn whose client walked away from it is ended. The
 * message answers only a question that the user has been shown.
 */
async function followUp(bookmarks: Bookmarks, request: ChatRequest, from: Bookmark): Promise<Placed | undefined> {
  const { reply } = from.progress;
  const after = reply?.ending === "paused" ? reply.lastSeq : (await request.sessions.get(from.sessionId)).lastSeq;
  const ifBusy = reply && reply.ending !== "broken" ? "queue" : "interrupt";
  const question = reply?.questionId ? await openQuestionOf(request.sessions, from.sessionId) : undefined;
  const newTurn = !question || question.id !== reply?.questionId;
  const progress: Progress = { ...newProgress(request, after), sending: { ifBusy, newTurn } };
  return advance(bookmarks, request, from, progress, request.chat.lengthAt(from) ?? 0, question?.turnId);
}

/**
 * Takes a bookmark, and sends the messages from `length` on unless that has been done. Gives nothing if it has moved.
 * `asking` is the turn that they may answer.
 */
async function advance(
  bookmarks: Bookmarks,
  request: ChatRequest,
  from: Bookmark,
  progress: Progress,
  length: number,
  asking?: string,
): Promise<Placed | undefined> {
  const taken = bookmarkOf(request, from.sessionId, progress);
  if (!(await bookmarks.move(from.requestId, taken))) return undefined;
  if (progress.turnId) return taken as Placed;
  try {
    const { sending = NEXT_TURN, messageId } = progress;
    const message = { ...(await messageOf(request, length)), ...sending, idempotencyKey: messageId };
    const sent = await request.sessions.send(from.sessionId, message);
    // Messages that are queued behind the turn which asked are still owed their replies.
    const turnId = sent.turnId === asking ? (from.progress.turnId ?? asking) : sent.turnId;
    const placed = { ...taken, progress: { ...progress, turnId } };
    await bookmarks.move(request.id, placed);
    return placed;
  } catch (caught) {
    // The session is where it was, so whatever the user sends in place of this message can still follow.
    await bookmarks.move(request.id, from);
    throw caught;
  }
}

async function begin(bookmarks: Bookmarks, request: ChatRequest): Promise<Placed> {
  const { agent, chat, attachments, sessions } = request;
  const past = await attachments.forReading(chat.messages.slice(0, chat.firstNewIndex).slice(-MAX_HISTORY));
  const history = past.map((message) =>
    message.role === "assistant"
      ? { role: "assistant" as const, content: message.text }
      : { role: "user" as const, content: message.content.map(asText).join("\n\n") },
  );
  const { id, turnId } = await sessions.create({ agent, history, ...(await messageOf(request, chat.firstNewIndex)) });
  const placed = bookmarkOf(request, id, { ...newProgress(request, 0), turnId }) as Placed;
  await bookmarks.add(placed);
  return placed;
}

/** The user's messages from `length` on, as one. */
async function messageOf({ chat, attachments, outputSchema }: ChatRequest, length: number): Promise<NewMessage> {
  const messages = await attachments.forModel(chat.messages.slice(length));
  const parts = messages.flatMap((message) => (message.role === "user" ? message.content : []));
  const images = parts.flatMap((part) => (part.type === "image" ? part.url : []));
  return { message: textOf(parts) || "See the attached image.", images, outputSchema };
}

function newProgress({ chat }: ChatRequest, after: number): Progress {
  return { asked: chat.asked, messageId: newId("msg_"), after };
}

function bookmarkOf({ id, chat }: ChatRequest, sessionId: string, progress: Progress): Bookmark {
  return { sessionId, digest: chat.digest, requestId: id, updatedAt: Date.now(), progress };
}

function asText(part: ClientPart): string {
  return part.type === "text" ? part.text : "[Left out: an image.]";
}
