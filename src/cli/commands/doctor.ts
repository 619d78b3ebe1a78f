import type { Flags } from "../../app/settings/load.ts";
import { duration } from "../../app/settings/values.ts";
import { failure } from "../../core/failure.ts";
import { commandWithSettings } from "../command.ts";

type DoctorFlags = Flags & {
  readonly live?: boolean;
  readonly model: string;
  readonly park: string;
  readonly longHistory?: boolean;
};

export const doctor = commandWithSettings("doctor", ["backend", "http1", "demo", "agents", "policy"])
  .description("check the set-up, and say how to put right what fails")
  .option("--live", "also try each feature on your Cursor account, which spends a few requests")
  .option("--model <name>", "the model that --live uses", "auto")
  .option("--park <time>", "how long --live keeps a tool call waiting", "2m")
  .option("--long-history", "with --live, also load a 900 kB history, which spends about 450,000 input tokens")
  .action(async ({ live, model, park, longHistory = false, ...flags }: DoctorFlags) => {
    const parkMs = duration.schema.safeParse(park).data;
    if (parkMs === undefined) throw failure(`--park must be ${duration.allowed}, not ${JSON.stringify(park)}.`);
    if (longHistory && !live) throw failure("--long-history is a live probe, so it needs --live.");
    const { examine } = await import("../doctor/examine.ts");
    const { report } = await import("../doctor/report.ts");
    const findings = await examine(flags, live ? { model, parkMs, longHistory } : undefined);
    report(findings);
    const status = findings.some(({ result }) => result === "FAILED") ? 1 : 0;
    // An agent's code, or work that missed its deadline, may have left a timer or a connection open.
    process.stderr.write("", () => process.stdout.write("", () => process.exit(status)));
  });
