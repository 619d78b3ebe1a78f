import type { Principal } from "../../accounts/account.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import type { Prompt, Reply } from "../../core/dialect.ts";
import { type ErrorLog, invalidField, logIfBug } from "../../core/error.ts";
import { estimateText, NO_USAGE } from "../../core/usage.ts";
import type { Client } from "../../gateway/exchange.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import type { Bookmarks, SentReply } from "../../store/bookmarks.ts";
import { describePause, errorOf, lastEventOf, watchTurn } from "../watch-turn.ts";
import { Chat } from "./chat.ts";
import { type ChatRequest, findTurn, type Placed } from "./find-turn.ts";
import { Narration } from "./narration.ts";

/** Who asks an agent, and how they are reached. */
export interface Asker extends Principal, Pick<Client, "signal" | "onDelta" | "onIgnored"> {
  readonly requestId: string;
  readonly sessions: Sessions;
  /** The gateway's, as the client reaches it. */
  readonly origin: string;
  /** Is told, before any delta, which session has the message. */
  onSession(id: string): void;
}

type ReplyEnd = Pick<SentReply, "ending" | "questionId">;

const BROKEN: ReplyEnd = { ending: "broken" };

/** A client that leaves has been stopped by its user, or is about to retry. This is how long a retry has to arrive. */
const GRACE_MS = 3000;

/** Answers stateless requests from hosted sessions. The sessions record what they spend, so nothing is recorded here. */
export class AgentModels {
  readonly #bookmarks: Bookmarks;
  readonly #gateway: Gateway;
  readonly #log: ErrorLog;
  /** By digest, the search for a turn that is under way. A twin waits for it, and so finds the same turn. */
  readonly #finding = new Map<string, Promise<unknown>>();

  constructor(bookmarks: Bookmarks, gateway: Gateway, log: ErrorLog) {
    this.#bookmarks = bookmarks;
    this.#gateway = gateway;
    this.#log = log;
  }

  /** Rejects with a `CaretgateError` or, if the client has left, with its signal's reason. */
  async respond(agent: string, prompt: Prompt, asker: Asker): Promise<Reply> {
    const { owner, keyName, requestId: id, sessions, signal } = asker;
    if (prompt.toolChoice !== "auto" && prompt.toolChoice !== "none")
      throw invalidField("tool_choice", "an agent calls only its own tools");
    for (const name of ignoredIn(prompt)) asker.onIgnored?.(name);
    const chat = new Chat(JSON.stringify([owner, keyName, agent]), prompt);
    const attachments = this.#gateway.attachmentsOf(chat.messages, signal);
    const placed = await this.#findTurn({ id, agent, chat, attachments, outputSchema: prompt.answerSchema, sessions });
    asker.onSession(placed.sessionId);

    const narration = new Narration(placed.progress.after, prompt.answerSchema ? "reasoning" : "text", asker.onDelta);
    let end: ReplyEnd = BROKEN;
    try {
      end = await narrate(placed, narration, prompt.answerSchema !== undefined, asker);
    } finally {
      const reply = {
        ...(signal.aborted ? BROKEN : end),
        text: narration.said.text,
        lastSeq: narration.lastSeq,
      };
      const ended = { ...placed, updatedAt: Date.now(), progress: { ...placed.progress, reply } };
      if (signal.aborted) setTimeout(() => this.#abandon(ended, sessions), GRACE_MS).unref();
      await this.#bookmarks.move(id, ended);
    }
    // Clients compact on the size of the input, and their own history is all that they can make smaller.
    const input = chat.estimateTokens();
    const usage = { ...NO_USAGE, input, output: narration.outputTokens || estimateText(narration.said.text) };
    return { ...narration.said, searches: [], calls: [], finish: { reason: "done" }, usage };
  }

  async #findTurn(request: ChatRequest): Promise<Placed> {
    const { digest } = request.chat;
    while (this.#finding.has(digest)) await Promise.allSettled([this.#finding.get(digest)]);
    const finding = findTurn(this.#bookmarks, request).finally(() => this.#finding.delete(digest));
    this.#finding.set(digest, finding);
    return finding;
  }

  /** Interrupts a turn whose client has left, unless another request has taken it up or it has ended. */
  async #abandon(placed: Placed, sessions: Sessions): Promise<void> {
    try {
      if (!(await this.#bookmarks.move(placed.requestId, placed))) return;
      const last = await lastEventOf(sessions, placed.sessionId);
      if (last.turnId === placed.progress.turnId) await sessions.interrupt(placed.sessionId);
    } catch (caught) {
      logIfBug(this.#log, caught, "a turn whose client had left could not be interrupted");
    }
  }
}

async function narrate(
  { sessionId, progress: { turnId, after } }: Placed,
  narration: Narration,
  isJson: boolean,
  { sessions, signal, origin }: Asker,
): Promise<ReplyEnd> {
  const end = await watchTurn(
    sessions,
    { id: sessionId, turnId },
    {
      after,
      signal,
      async onEvent(event) {
        await narration.tell(event);
        // The turn that had paused may fail, and the new one still answer.
        if (event.type === "turn.settled" && event.turnId !== turnId && event.error)
          await narration.paragraph("reasoning", `✗ ${event.error.message}`);
      },
    },
  );
  if (end.type === "paused") {
    await narration.paragraph("text", describePause(end, sessionId, origin, "send me any message"));
    return { ending: "paused", questionId: end.question?.id };
  }
  if (end.error) throw errorOf(end);
  if (end.outcome === "cancelled") await narration.paragraph("text", "(This turn was interrupted.)");
  else if (isJson) await narration.paragraph("text", JSON.stringify(end.output ?? null));
  return { ending: "answered" };
}

/** What the request sets that is the agent's own to decide. */
function ignoredIn({ system, messages, tools, webSearch, stop, maxTokens, effort }: Prompt): string[] {
  const given = {
    system: system || messages.some(({ role }) => role === "system"),
    tools: tools.length,
    web_search: webSearch,
    stop: stop.length,
    max_tokens: maxTokens,
    effort,
  };
  return Object.entries(given).flatMap(([name, value]) => (value ? name : []));
}
