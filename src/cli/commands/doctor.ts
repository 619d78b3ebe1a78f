import type { Flags } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";

type DoctorFlags = Flags & { readonly live?: boolean; readonly model: string };

export const doctor = commandWithSettings("doctor", ["backend", "http1", "demo", "agents", "policy"])
  .description("check the set-up, and say how to put right what fails")
  .option("--live", "also try each feature on your Cursor account, which spends a few requests")
  .option("--model <name>", "the model that --live uses", "auto")
  .action(async ({ live, model, ...flags }: DoctorFlags) => {
    const { examine } = await import("../doctor/examine.ts");
    const { report } = await import("../doctor/report.ts");
    const findings = await examine(flags, live ? model : undefined);
    report(findings);
    const status = findings.some(({ result }) => result === "FAILED") ? 1 : 0;
    // An agent's code, or work that missed its deadline, may have left a timer or a connection open.
    process.stderr.write("", () => process.stdout.write("", () => process.exit(status)));
  });
