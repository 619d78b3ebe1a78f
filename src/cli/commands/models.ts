import { commandWithSettings } from "../command.ts";
import { type Flags, loadSettings } from "../settings/load.ts";

export const models = commandWithSettings("models", ["backend", "http1", "demo"])
  .description("list the models that your account can use")
  .action(async (flags: Flags) => {
    const settings = loadSettings(flags);
    const { openUpstream } = await import("../upstream.ts");
    const upstream = await openUpstream(settings);
    try {
      const rows = (await upstream.catalog.list()).map((model) => [
        model.id,
        model.displayName,
        model.contextWindow.toLocaleString("en"),
        model.aliases.join(", "),
        model.parameters.map(({ id, values }) => `${id}=${values.join("|")}`).join(", "),
      ]);
      console.log(columns([["MODEL", "NAME", "CONTEXT", "ALIASES", "PARAMETERS"], ...rows]));
    } finally {
      await upstream.close();
    }
  });

function columns(rows: readonly (readonly string[])[]): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const line = (row: readonly string[]): string => row.map((cell, column) => cell.padEnd(width(column))).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}
