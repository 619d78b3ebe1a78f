import type { Database } from "./database/tables.ts";

/** True for only the first node to ask about something that is to happen once for this time. */
export async function claimFiring(db: Database, schedule: string, at: number): Promise<boolean> {
  const claimed = await db
    .insertInto("firings")
    .values({ schedule, at })
    .onConflict((conflict) => conflict.column("schedule").doUpdateSet({ at }).where("firings.at", "<", at))
    .returning("at")
    .executeTakeFirst();
  return claimed !== undefined;
}
