import type { Account } from "../accounts/account.ts";
import { Admission, type Applicant } from "./admission.ts";
import { RunPool } from "./pool.ts";
import { Run, type RunPlan, type RunServices } from "./run.ts";
import { UpstreamIds } from "./upstream-ids.ts";

export interface RunsOptions extends Omit<RunServices, "pool" | "upstreamIds"> {
  readonly accountOf: (owner: string) => Promise<Account>;
  readonly maxOpenRuns: number;
}

/** The only place that starts a run, for the gateway and for hosted agents. */
export class Runs {
  readonly checkpoints: RunServices["checkpoints"];
  readonly sinks: RunServices["sinks"];
  readonly #accountOf: RunsOptions["accountOf"];
  readonly #services: RunServices;

  constructor({ accountOf, maxOpenRuns, ...services }: RunsOptions) {
    this.checkpoints = services.checkpoints;
    this.sinks = services.sinks;
    this.#accountOf = accountOf;
    this.#services = { ...services, pool: new RunPool(maxOpenRuns), upstreamIds: new UpstreamIds() };
  }

  /** Finds the caller's account, and the model in it. */
  async admit(applicant: Applicant): Promise<Admission> {
    const account = await this.#accountOf(applicant.context.caller);
    const choice = await account.catalog.choose(applicant.model, applicant);
    return new Admission(applicant, account, choice, this.sinks.ledger);
  }

  /** Resolves once the run has an event to read. Rejects if it fails before that, or with the reason of its signal. */
  start(admission: Admission, plan: RunPlan): Promise<Run> {
    return Run.start(this.#services, admission, plan);
  }

  /** Everyone's, unless an owner is named. */
  count(owner?: string): { open: number; parked: number } {
    return this.#services.pool.count(owner);
  }

  /** Cancels every run, and refuses to start another. */
  close(): void {
    this.#services.pool.close();
  }
}
