import { type SelectQueryBuilder, sql } from "kysely";
import type { EventPage, SessionEvent, SettledEvent } from "../core/session.ts";
import type { Database, Tables } from "./database/tables.ts";

/** The events whose numbers lie between `after` and `before`. */
export interface EventRange {
  readonly after?: number | undefined;
  readonly before?: number | undefined;
  /** Reads from the range's end. */
  readonly tail?: boolean | undefined;
}

/** The types of event that an index finds without reading those in between. */
export type Landmark = Extract<SessionEvent["type"], `${"turn" | "history" | "answer" | "checkout"}.${string}`>;

export interface PageSize {
  readonly events: number;
  readonly bytes: number;
}

/** For a reader that goes through a log, and holds one page at a time. */
const SMALL_PAGE: PageSize = { events: 500, bytes: 1_000_000 };
/** The most that an event's number and time add to its body, as JSON. */
const ENVELOPE_BYTES = 50;
/** The very condition of the index `events_landmarks`, which is only used by a query that repeats it. */
const IS_LANDMARK = sql<boolean>`substr(body, 10, 5) in ('turn.', 'histo', 'answe', 'check')`;

/** Reads sessions' logs, which can be far larger than memory. */
export class EventLog {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Only the events that are returned are read. One that is larger than a page is a page of its own. */
  async page(sessionId: string, range: EventRange, size = SMALL_PAGE): Promise<EventPage> {
    const sizes = await this.#within(sessionId, range)
      .select(["seq", sql<number>`octet_length(body)`.as("bytes")])
      .orderBy("seq", range.tail ? "desc" : "asc")
      .limit(size.events + 1)
      .execute();
    let total = 0;
    const numbers = sizes
      .filter(({ bytes }, index) => {
        total += bytes + ENVELOPE_BYTES;
        return index === 0 || (index < size.events && total <= size.bytes);
      })
      .map(({ seq }) => seq);
    if (numbers.length === 0) return { events: [], hasMore: false };
    const rows = await this.#within(sessionId, { after: Math.min(...numbers) - 1, before: Math.max(...numbers) + 1 })
      .selectAll()
      .orderBy("seq")
      .execute();
    return { events: rows.map(toEvent), hasMore: numbers.length < sizes.length };
  }

  /** Every event of a range, a page at a time. From the tail, the latest comes first. */
  async *scan(sessionId: string, range: EventRange): AsyncGenerator<SessionEvent> {
    for (let rest = range; ; ) {
      const { events, hasMore } = await this.page(sessionId, rest);
      yield* range.tail ? events.reverse() : events;
      if (!hasMore) return;
      rest = { ...rest, [range.tail ? "before" : "after"]: events.at(-1)?.seq };
    }
  }

  /** The last event of this type in a range, leaving out what subagents did. */
  async latest(sessionId: string, type: Landmark, range: EventRange = {}): Promise<SessionEvent | undefined> {
    const event = await this.#lastBeginning(`{"type":"${type}"`, sessionId, range);
    return event?.subagent ? this.latest(sessionId, type, { ...range, before: event.seq }) : event;
  }

  /** The event that ended a turn, if one has. */
  async settlement(sessionId: string, turnId: string): Promise<SettledEvent | undefined> {
    const event = await this.#lastBeginning(`{"type":"turn.settled","turnId":"${turnId}"`, sessionId, {});
    return event?.type === "turn.settled" ? event : undefined;
  }

  async #lastBeginning(start: string, sessionId: string, range: EventRange): Promise<SessionEvent | undefined> {
    const row = await this.#within(sessionId, range)
      .selectAll()
      .where(IS_LANDMARK)
      .where("body", "like", `${start}%`)
      .orderBy("seq", "desc")
      .limit(1)
      .executeTakeFirst();
    return row && toEvent(row);
  }

  #within(
    sessionId: string,
    { after = 0, before = Number.MAX_SAFE_INTEGER }: EventRange,
  ): SelectQueryBuilder<Tables, "events", object> {
    return this.#db
      .selectFrom("events")
      .where("session_id", "=", sessionId)
      .where("seq", ">", after)
      .where("seq", "<", before);
  }
}

function toEvent({ seq, at, body }: Tables["events"]): SessionEvent {
  return { seq, at, ...JSON.parse(body) };
}
