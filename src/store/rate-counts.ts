import type { Database } from "./database/tables.ts";

/** Counts a request, and gives how many the user or key has made in that minute, on all nodes together. */
export async function countRequest(
  db: Database,
  table: "users" | "keys",
  row: { readonly name: string; readonly owner?: string },
  minute: number,
): Promise<number> {
  const counted = await db
    .updateTable(table)
    // A node whose clock is behind counts in the minute that the others have reached.
    .set((row) => ({
      minute: row.case().when("minute", ">=", minute).then(row.ref("minute")).else(minute).end(),
      requests: row
        .case()
        .when("minute", ">=", minute)
        .then(row("requests", "+", 1))
        .else(1)
        .end(),
    }))
    .where((where) => where.and(row))
    .returning("requests")
    .executeTakeFirst();
  return counted?.requests ?? 0;
}
