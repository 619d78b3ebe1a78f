import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import pg from "pg";
import { newNodeId } from "../core/ids.ts";
import { connectionSettings, SILENCE_MS } from "../store/database/postgres.ts";
import type { Database } from "../store/database/tables.ts";
import type { Cluster, Peer } from "./nodes.ts";

const CHANNEL = "caretgate";
const RECONNECT_MS = 500;
/** After an outage every node has lost its lock. This is their time to take it again. */
const GRACE_MS = 10_000;

/** Processes that share a PostgreSQL database. Each is alive while its own connection holds an advisory lock. */
export class PostgresNodes implements Cluster {
  readonly id = newNodeId();
  readonly secret = randomBytes(32).toString("base64url");
  readonly #db: Database;
  readonly #url: string;
  readonly #topics = new EventEmitter().setMaxListeners(0);
  readonly #unsent = new Set<string>();
  readonly #closing = new AbortController();
  #client: pg.Client | undefined;
  #advertised: string | undefined;
  #graceUntil = 0;

  static async join(db: Database, url: string): Promise<PostgresNodes> {
    const nodes = new PostgresNodes(db, url);
    await nodes.#connect();
    void nodes.#stayConnected();
    return nodes;
  }

  private constructor(db: Database, url: string) {
    this.#db = db;
    this.#url = url;
  }

  get isConnected(): boolean {
    return this.#client !== undefined;
  }

  async isAlive(id: string): Promise<boolean> {
    if (!this.#client || Date.now() < this.#graceUntil) return true;
    const { rows } = await sql<{ is_free: boolean }>`select ${isFree(id)} as is_free`.execute(this.#db);
    return !rows[0]?.is_free;
  }

  async advertise(url: string): Promise<void> {
    this.#advertised = url;
    if (Date.now() >= this.#graceUntil)
      await this.#db
        .deleteFrom("nodes")
        .where(isFree(sql.ref("id")))
        .execute();
    await this.#db
      .insertInto("nodes")
      .values({ id: this.id, url, secret: this.secret })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  async peer(id: string): Promise<Peer | undefined> {
    const peer = await this.#db.selectFrom("nodes").selectAll().where("id", "=", id).executeTakeFirst();
    return peer && (await this.isAlive(id)) ? peer : undefined;
  }

  publish(topic: string): void {
    this.#topics.emit(topic);
    if (this.#unsent.size === 0) setImmediate(() => this.#send());
    this.#unsent.add(`${this.id}${topic}`);
  }

  subscribe(topic: string, listener: () => void): () => void {
    this.#topics.on(topic, listener);
    return () => this.#topics.off(topic, listener);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#client?.end();
  }

  #send(): void {
    const notices = sql`select pg_notify(${CHANNEL}, notice) from unnest(${[...this.#unsent]}::text[]) as notice`;
    this.#unsent.clear();
    // Listeners also look now and then, so a lost notice only delays them.
    notices.execute(this.#db).catch(() => {});
  }

  async #connect(): Promise<void> {
    const client = new pg.Client({ ...connectionSettings(this.#url), query_timeout: SILENCE_MS / 3 });
    client.on("error", () => {});
    client.on("notification", ({ payload = "" }) => {
      if (!payload.startsWith(this.id)) this.#topics.emit(payload.slice(this.id.length));
    });
    try {
      await client.connect();
      await client.query(`set idle_session_timeout = ${SILENCE_MS}; listen ${CHANNEL}`);
      await client.query("select pg_advisory_lock(hashtextextended($1, 0))", [this.id]);
      this.#closing.signal.throwIfAborted();
      this.#client = client;
    } catch (caught) {
      void client.end();
      throw caught;
    }
  }

  async #stayConnected(): Promise<void> {
    while (!this.#closing.signal.aborted) {
      const client = this.#client;
      if (client) {
        const beat = setInterval(
          () => client.query("select").catch(() => client.connection.stream.destroy()),
          SILENCE_MS / 3,
        );
        await once(client, "end").catch(() => {});
        clearInterval(beat);
        this.#client = undefined;
        void client.end();
      } else {
        await sleep(RECONNECT_MS, undefined, { ref: false });
        this.#graceUntil = Date.now() + GRACE_MS;
        await this.#connect()
          .then(() => (this.#advertised ? this.advertise(this.#advertised) : undefined))
          .catch(() => {});
      }
    }
  }
}

/** A shared lock, which is let go when the statement ends, can be had only if the node does not hold its own. */
function isFree(id: unknown): ReturnType<typeof sql<boolean>> {
  return sql<boolean>`pg_try_advisory_xact_lock_shared(hashtextextended(${id}, 0))`;
}
