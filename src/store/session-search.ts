// The conditions by which sessions are found.
import { type RawBuilder, sql } from "kysely";
import type { SessionStatus } from "../core/session.ts";

export interface SessionSearch {
  /** Only sessions of these agents, whatever the case of their names. */
  readonly agents?: readonly string[] | undefined;
  /** In any channel, or in none. */
  readonly key?: string | undefined;
  readonly channel?: string | undefined;
  readonly status?: SessionStatus | undefined;
  /** Part of the title, the key or the id, in any case. */
  readonly text?: string | undefined;
  readonly limit?: number | undefined;
  readonly offset?: number | undefined;
}

export const STATUS = sql<SessionStatus>`case
  when not exists (select 1 from turns where session_id = sessions.id) then 'idle'
  when exists (select 1 from approvals where session_id = sessions.id and decision is null) then 'waiting'
  when exists (select 1 from turns where session_id = sessions.id and is_queued = 1) then 'queued'
  else 'running' end`;

/** A session's key, as it is stored. */
export function storedKey(key: string, channel: string | undefined): string {
  return JSON.stringify(channel === undefined ? key : [channel, key]);
}

/** The inverse of `storedKey`. */
export function keyOf(stored: string): string {
  return [JSON.parse(stored)].flat().at(-1);
}

export function conditionsOf({ agents, key, channel, status, text }: SessionSearch): RawBuilder<boolean>[] {
  const json = JSON.stringify;
  return [
    agents && sql<boolean>`lower(agent) in (${sql.join(["", ...agents].map((name) => name.toLowerCase()))})`,
    key && sql<boolean>`(key = ${json(key)} or key = '[' || channel || ${`,${json(key)}]`})`,
    channel && sql<boolean>`channel = ${json(channel)}`,
    status && sql<boolean>`${STATUS} = ${status}`,
    text &&
      sql<boolean>`(${sql.join(
        ["title", "key", "id"].map((column) => holds(column, text)),
        sql` or `,
      )})`,
  ].filter((condition) => typeof condition === "object");
}

/** Whether a column of JSON text holds some text. The databases fold only ASCII for sure, so other capitals are replaced. */
function holds(column: string, text: string): RawBuilder<boolean> {
  const wanted = text.toLowerCase();
  let folded = sql`lower(${sql.ref(column)})`;
  for (const letter of new Set(wanted.match(/[^\p{ASCII}]/gu))) {
    const capital = letter.toUpperCase();
    if (capital.toLowerCase() === letter && capital !== letter) folded = sql`replace(${folded}, ${capital}, ${letter})`;
  }
  const pattern = JSON.stringify(wanted).slice(1, -1).replace(/[!%_]/g, "!$&");
  return sql<boolean>`${folded} like ${`%${pattern}%`} escape '!'`;
}
