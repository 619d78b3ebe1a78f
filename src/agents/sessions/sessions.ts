import type { z } from "zod";
import { CaretgateError } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { EventPage, SessionEvent, SettledEvent } from "../../core/session.ts";
import type { JsonObject } from "../../core/transcript.ts";
import { diffOf } from "../checkout/checkout.ts";
import { approvalsOf, decide } from "./approvals.ts";
import { type Caller, ownSession } from "./caller.ts";
import { callTool } from "./direct-call.ts";
import { create, send } from "./intake.ts";
import { controlTopic, eventsTopic } from "./journal.ts";
import { describeSessions, listAgents, listSessions } from "./listing.ts";
import { answer, questionsOf } from "./questions.ts";
import { follow, readEvents, readPage, waitForCompletion } from "./reading.ts";
import { removeFiles } from "./removal.ts";
import * as requests from "./requests.ts";

type Waiting = { readonly wait: true };

/** One caller's sessions. Those of anyone else do not exist for it. */
export interface Sessions {
  agents(): Promise<requests.AgentInfo[]>;
  /** Resolves once the message is stored or, with `wait`, once its turn has settled. */
  create(session: requests.NewSession & Waiting): Promise<requests.SettledTurn>;
  create(session: requests.NewSession): Promise<requests.StartedTurn>;
  send(id: string, message: requests.NewMessage & Waiting): Promise<requests.SettledTurn>;
  send(id: string, message: requests.NewMessage): Promise<requests.StartedTurn>;
  /** Gives the event that ends a turn, however it ends. The signal stops the waiting, and not the turn. */
  waitForCompletion(turn: requests.StartedTurn, options?: { signal?: AbortSignal }): Promise<SettledEvent>;
  /** Cancels the running turn and any that wait. Says whether there was one. */
  interrupt(id: string): Promise<{ interrupted: boolean }>;
  list(filter?: z.input<typeof requests.sessionFilter>): Promise<requests.SessionInfo[]>;
  get(id: string): Promise<requests.SessionInfo>;
  /** Also deletes its workspace, if that was private. */
  delete(id: string): Promise<void>;
  /** All that has changed in its checkout, as a patch for `git apply`. It is bytes, since files need not be UTF-8. */
  diff(id: string, options?: z.input<typeof requests.diffOptions>): Promise<Buffer>;
  /** Up to 10,000 events with a number above `after`. */
  events(id: string, after?: number): Promise<SessionEvent[]>;
  /** Events of at most 8 MB together, from the start of a range or from its tail. */
  page(id: string, filter?: z.input<typeof requests.eventFilter>): Promise<EventPage>;
  /** An image of one of its messages, by the id that the message's events give. */
  image(id: string, imageId: string): Promise<{ mediaType: string; data: Buffer }>;
  /** The events with a number above `after` and every later one, until the loop is left, the signal aborts or the session is deleted. */
  follow(id: string, options?: { after?: number; signal?: AbortSignal }): AsyncIterable<SessionEvent>;
  approvals(): Promise<requests.ApprovalInfo[]>;
  decide(approvalId: string, decision: z.input<typeof requests.decision>): Promise<void>;
  /** What agents have asked their user, and wait to be told. */
  questions(): Promise<requests.QuestionInfo[]>;
  /** A plain message to the question's session answers it too. */
  answer(questionId: string, answer: z.input<typeof requests.answer>): Promise<void>;
  /** Calls a tool without the model, through the same policy and approvals: in a new session of an agent, or in an idle session. */
  callTool(target: string | { id: string }, tool: string, args?: JsonObject): Promise<requests.ToolOutcome>;
}

export function sessionsOf(caller: Caller): Sessions {
  const { services, dispatcher, closing } = caller;
  const { journal, store, nodes } = services;

  async function answerTo(turn: requests.StartedTurn, wait: boolean | undefined): Promise<requests.StartedTurn> {
    return wait ? requests.settledTurn.parse({ ...(await waitForCompletion(caller, turn, undefined)), ...turn }) : turn;
  }

  return {
    agents: () => listAgents(caller),
    create: (async (given: requests.NewSession) => {
      const request = parseBody(requests.newSession, given);
      return answerTo(await create(caller, request), request.wait);
    }) as Sessions["create"],
    send: (async (id: string, given: requests.NewMessage) => {
      const request = parseBody(requests.newMessage, given);
      return answerTo(await send(caller, id, request), request.wait);
    }) as Sessions["send"],
    waitForCompletion: (turn, options) => waitForCompletion(caller, turn, options?.signal),
    async interrupt(id) {
      await ownSession(caller, id);
      return { interrupted: await journal.interrupt(id) };
    },
    list: (filter = {}) => listSessions(caller, filter),
    get: async (id) => (await describeSessions(caller, [await ownSession(caller, id)]))[0] as requests.SessionInfo,
    async delete(id) {
      const session = await ownSession(caller, id);
      await journal.interrupt(id);
      await store.delete(id);
      nodes.publish(controlTopic(id));
      nodes.publish(eventsTopic(id));
      await dispatcher.released(id);
      await removeFiles(services, session);
    },
    diff: async (id, options = {}) =>
      diffOf(services, await ownSession(caller, id), parseBody(requests.diffOptions, options), closing),
    events: (id, after) => readEvents(caller, id, after),
    page: (id, filter = {}) => readPage(caller, id, filter),
    async image(id, imageId) {
      await ownSession(caller, id);
      const image = /^[\w-]+$/.test(imageId) && (await store.images.find(id, imageId));
      if (!image) throw new CaretgateError("not_found", `The session ${id} has no image "${imageId}".`);
      return { mediaType: image.mediaType, data: image.data };
    },
    follow: (id, options = {}) => follow(caller, id, options),
    approvals: () => approvalsOf(caller),
    decide: (approvalId, decision) => decide(caller, approvalId, decision),
    questions: () => questionsOf(caller),
    answer: (questionId, given) => answer(caller, questionId, given),
    callTool: (target, tool, args) => callTool(caller, target, tool, args),
  };
}
