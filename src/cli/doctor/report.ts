import { stripVTControlCharacters } from "node:util";
import { columns } from "../output/columns.ts";
import type { Finding } from "./finding.ts";

/** The table goes to standard output. The remedies, which are not safe to paste, go to standard error. */
export function report(findings: readonly Finding[]): void {
  const rows = findings.map(({ check, result, summary }) => [check, result, summary]);
  console.log(columns([["CHECK", "RESULT", "DETAIL"], ...rows]));

  const failures = findings.filter((finding) => finding.result === "FAILED");
  const verdict = failures.length === 0 ? "No check failed." : `${failures.length} failed.`;
  console.log(`\n${verdict} The table is safe to paste into a bug report.`);
  if (failures.length === 0) return;

  console.error("\nWhat to do. This part may name your files and account, so read it before you share it.");
  for (const { check, remedy } of failures) {
    console.error(`\n${check}:\n${stripVTControlCharacters(remedy).trim().replace(/^/gm, "  ")}`);
  }
}
