import type { Database, Tables } from "./database/tables.ts";

/** Where a chat application has got to in a session that it uses as a model: the last request that it made there. */
export interface Bookmark {
  readonly sessionId: string;
  /** Of the text of that request's history. */
  readonly digest: string;
  /** The request that holds the bookmark. Only it, or one that takes over from it, can move it. */
  readonly requestId: string;
  readonly updatedAt: number;
  readonly progress: Progress;
}

export interface Progress {
  /** A digest of what the request asked, with its attachments. */
  readonly asked: string;
  /** The idempotency key with which its message is sent. */
  readonly messageId: string;
  /** How it is sent. A second attempt must be the same request, or the key would be refused. */
  readonly sending?: Sending | undefined;
  /** Absent until the message has been sent. */
  readonly turnId?: string | undefined;
  /** Its reply is made of the events after this one. */
  readonly after: number;
  /** Absent while the reply is being written, and if its node died meanwhile. */
  readonly reply?: SentReply | undefined;
}

export interface Sending {
  readonly ifBusy: "queue" | "interrupt";
  /** Whether the message is kept from answering a question. */
  readonly newTurn: boolean;
}

export interface SentReply {
  /** A reply is `paused` if it ended at a wait for a person, and `broken` if its client left or its turn failed. */
  readonly ending: "answered" | "paused" | "broken";
  readonly text: string;
  readonly lastSeq: number;
  /** The question that it ended with. */
  readonly questionId?: string | undefined;
}

const MAX_FOUND = 100;

/** A session has at most one, which is deleted with it. */
export class Bookmarks {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** The latest first. */
  async find(digests: readonly string[]): Promise<Bookmark[]> {
    const rows = await this.#db
      .selectFrom("bookmarks")
      .selectAll()
      .where("digest", "in", digests)
      .orderBy("updated_at", "desc")
      .limit(MAX_FOUND)
      .execute();
    return rows.map((row) => ({
      sessionId: row.session_id,
      digest: row.digest,
      requestId: row.request_id,
      updatedAt: row.updated_at,
      progress: JSON.parse(row.progress),
    }));
  }

  async add(bookmark: Bookmark): Promise<void> {
    await this.#db.insertInto("bookmarks").values(toRow(bookmark)).execute();
  }

  /** Replaces the session's bookmark if `holder` still holds it, and says whether it did. */
  async move(holder: string, to: Bookmark): Promise<boolean> {
    const moved = await this.#db
      .updateTable("bookmarks")
      .set(toRow(to))
      .where((where) => where.and({ session_id: to.sessionId, request_id: holder }))
      .returning("session_id")
      .executeTakeFirst();
    return moved !== undefined;
  }
}

function toRow({ sessionId, digest, requestId, updatedAt, progress }: Bookmark): Tables["bookmarks"] {
  return {
    session_id: sessionId,
    digest,
    request_id: requestId,
    updated_at: updatedAt,
    progress: JSON.stringify(progress),
  };
}
