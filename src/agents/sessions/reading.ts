// The ways in which a caller reads a session's log. None holds more of it than it gives.
import type { z } from "zod";
import { changes } from "../../cluster/nodes.ts";
import { CaretgateError } from "../../core/error.ts";
import { isId } from "../../core/ids.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { EventPage, SessionEvent, SettledEvent } from "../../core/session.ts";
import { type Caller, ownSession } from "./caller.ts";
import { eventsTopic } from "./journal.ts";
import * as requests from "./requests.ts";

/** It leaves room within 8 MB for what a response puts around the events. */
const PAGE_BYTES = 8_000_000 - 100;

export async function readPage(
  caller: Caller,
  id: string,
  filter: z.input<typeof requests.eventFilter>,
): Promise<EventPage> {
  const { after, before, tail = before !== undefined, limit } = parseBody(requests.eventFilter, filter);
  await ownSession(caller, id);
  return caller.services.store.log.page(id, { after, before, tail }, { events: limit, bytes: PAGE_BYTES });
}

/** As many events as a page can count, whatever their size. */
export async function readEvents(caller: Caller, id: string, from: number | undefined): Promise<SessionEvent[]> {
  const { after, limit } = parseBody(requests.eventFilter, { after: from });
  await ownSession(caller, id);
  const events: SessionEvent[] = [];
  for await (const event of caller.services.store.log.scan(id, { after, before: after + limit + 1 }))
    events.push(event);
  return events;
}

export async function* follow(
  caller: Caller,
  id: string,
  options: { after?: number; signal?: AbortSignal },
): AsyncGenerator<SessionEvent> {
  const { store } = caller.services;
  let { after } = parseBody(requests.eventFilter, { after: options.after });
  await ownSession(caller, id);
  for await (const _ of logChanges(caller, id, options.signal)) {
    const seen = after;
    for await (const event of store.log.scan(id, { after })) {
      yield event;
      after = event.seq;
    }
    if (after === seen && (await store.find({ id })).length === 0) return;
  }
}

export async function waitForCompletion(
  caller: Caller,
  { id, turnId }: requests.StartedTurn,
  signal: AbortSignal | undefined,
): Promise<SettledEvent> {
  const { store } = caller.services;
  await ownSession(caller, id);
  for await (const _ of logChanges(caller, id, signal)) {
    if (isId(turnId) && (await store.isUnsettled(id, turnId))) continue;
    const settled = isId(turnId) && (await store.log.settlement(id, turnId));
    if (settled) return settled;
    await ownSession(caller, id);
    throw new CaretgateError("not_found", `The session ${id} has no turn "${turnId}".`);
  }
  signal?.throwIfAborted();
  throw new CaretgateError("unavailable", `Caretgate stopped before the turn settled. Session ${id} has its outcome.`);
}

function logChanges({ services, closing }: Caller, id: string, signal: AbortSignal | undefined): AsyncGenerator<void> {
  return changes(services.nodes, eventsTopic(id), AbortSignal.any([closing, signal ?? []].flat()));
}
