import type { ImageInfo } from "../core/session.ts";
import type { Database } from "./database/tables.ts";

export interface Image extends Omit<ImageInfo, "bytes"> {
  readonly data: Buffer;
}

/** The images of sessions' messages. They are deleted with their session. */
export class Images {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async add(session_id: string, { id, mediaType, data }: Image): Promise<void> {
    await this.#db
      .insertInto("images")
      .values({ session_id, id, media_type: mediaType, data })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  async find(session_id: string, id: string): Promise<Image | undefined> {
    const row = await this.#db
      .selectFrom("images")
      .selectAll()
      .where((where) => where.and({ session_id, id }))
      .executeTakeFirst();
    return row && { id, mediaType: row.media_type, data: Buffer.from(row.data) };
  }
}
