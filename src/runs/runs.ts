import type { Account, Principal } from "../accounts/account.ts";
import type { Prices } from "../accounts/prices.ts";
import type { Backend } from "../core/backend.ts";
import { isFast } from "../core/variants.ts";
import { Admission, type Applicant } from "./admission.ts";
import { Budgets } from "./budgets.ts";
import { BILL_TIMING, type BillTiming, LateBills, type UnbilledRun } from "./late-bills.ts";
import { RunPool } from "./pool.ts";
import { Run, type RunPlan, type RunServices } from "./run.ts";
import { UpstreamIds } from "./upstream-ids.ts";
import type { UsageSinks } from "./usage-recorder.ts";

export interface RunsOptions extends Pick<RunServices, "checkpoints" | "stallMs" | "nodeId"> {
  readonly sinks: Omit<UsageSinks, "budgets">;
  readonly accountOf: (principal: Principal) => Promise<Account>;
  readonly prices: Prices;
  readonly maxOpenRuns: number;
  readonly billTiming?: BillTiming;
  readonly log?: { info(message: string): void; warn(message: string): void } | undefined;
}

/** The only place that starts a run, for the gateway and for hosted agents. */
export class Runs {
  readonly checkpoints: RunServices["checkpoints"];
  readonly sinks: UsageSinks;
  readonly prices: Prices;
  readonly #options: RunsOptions;
  readonly #services: RunServices;
  readonly #lateBills = new Map<string, { readonly backend: Backend; readonly bills: LateBills }>();
  #isClosed = false;

  constructor(options: RunsOptions) {
    const { checkpoints, stallMs, nodeId, sinks, log } = options;
    this.checkpoints = checkpoints;
    this.sinks = { ...sinks, budgets: new Budgets(sinks.ledger.spending, (message) => log?.warn(message)) };
    this.prices = options.prices;
    this.#options = options;
    this.#services = {
      ...{ checkpoints, stallMs, nodeId, sinks: this.sinks },
      pool: new RunPool(options.maxOpenRuns),
      upstreamIds: new UpstreamIds(),
      expectBill: (admission, run) => this.#expectBill(admission, run),
    };
  }

  /** Finds the caller's account, the model in it, and its price. */
  async admit(applicant: Applicant): Promise<Admission> {
    const { accountOf, prices } = this.#options;
    const currentAccount = (): Promise<Account> =>
      accountOf({ owner: applicant.context.caller, keyName: applicant.keyName });
    const account = await currentAccount();
    const choice = await account.catalog.choose(applicant.model, applicant);
    const price = await prices.of(choice.model.id, isFast(choice));
    return new Admission(applicant, { account, choice, price, budgets: this.sinks.budgets, currentAccount });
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
    this.#isClosed = true;
    this.#services.pool.close();
    for (const { bills } of this.#lateBills.values()) bills.stop();
  }

  #expectBill({ owner, backend }: Admission, run: UnbilledRun): void {
    if (!backend.billedRuns || this.#isClosed) return;
    let known = this.#lateBills.get(owner);
    // A person who has changed their Cursor key has another backend.
    if (known?.backend !== backend) {
      known?.bills.stop();
      const { billTiming = BILL_TIMING, log } = this.#options;
      const onRefused = (): void => log?.info(`Cursor does not tell ${owner} what runs cost, so costs stay estimates.`);
      known = { backend, bills: new LateBills(backend.billedRuns, billTiming, onRefused) };
      this.#lateBills.set(owner, known);
    }
    known.bills.expect(run);
  }
}
