import type { ReportedWindows } from "../accounts/model-window.ts";
import type { Database } from "./database/tables.ts";

export async function reportedWindows(db: Database): Promise<ReportedWindows> {
  const rows = await db.selectFrom("context_windows").selectAll().execute();
  const sizes = new Map(rows.map(({ model, size }) => [model, size]));
  return {
    get: (model) => sizes.get(model),
    set(model, size) {
      if (sizes.get(model) === size) return;
      sizes.set(model, size);
      db.insertInto("context_windows")
        .values({ model, size })
        .onConflict((conflict) => conflict.column("model").doUpdateSet({ size }))
        .execute()
        // Nothing is lost: the first run after a restart reports it again.
        .catch(() => {});
    },
  };
}
