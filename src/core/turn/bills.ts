import { addUsage, combineUsage, NO_USAGE, type Usage } from "../usage.ts";

/** What upstream charged for one stretch of a turn. An estimate is replaced if upstream reports the stretch later. */
export interface Bill {
  usage: Usage;
  estimated: boolean;
  /** False while it is an estimate that may yet be replaced. `onFinal` is called when that changes. */
  isFinal: boolean;
  onFinal?: () => void;
}

/** Splits what a turn costs into bills, although upstream reports a step only after its calls are answered. */
export class Bills {
  #reported = NO_USAGE;
  #unbilled = NO_USAGE;
  /** Whether a step has begun since the last bill, and has no figure yet. */
  #stepUnreported = true;
  #isClosed = false;
  /** The bills that hold an estimate, oldest first, each with the part of it that is exact. */
  readonly #estimates: { readonly bill: Bill; readonly exact: Usage }[] = [];

  stepBegan(): void {
    this.#stepUnreported = true;
  }

  /** Figures come in order, so this one is for the oldest step that lacks one. */
  step(usage: Usage): void {
    this.#reported = addUsage(this.#reported, usage);
    if (this.#estimates.length > 0) this.#correct(usage);
    else this.#charge(usage);
  }

  /** If upstream reported no single steps, the whole run goes on its last bill. */
  total(usage: Usage): void {
    if (usage.input === 0) return;
    const rest = combineUsage(usage, this.#reported, (all, known) => Math.max(0, all - known));
    this.#reported = addUsage(this.#reported, rest);
    const isBilled = !this.#stepUnreported && this.#estimates.length > 0;
    this.#correct(isBilled ? rest : NO_USAGE);
    if (!isBilled) this.#charge(rest);
  }

  /** Bills everything since the last bill. `estimate` stands in for a step that has no figure yet. */
  cut(estimate: Usage): Bill {
    const estimated = this.#stepUnreported;
    const bill = {
      usage: estimated ? addUsage(this.#unbilled, estimate) : this.#unbilled,
      estimated,
      isFinal: !estimated || this.#isClosed,
    };
    if (!bill.isFinal) this.#estimates.push({ bill, exact: this.#unbilled });
    this.#unbilled = NO_USAGE;
    this.#stepUnreported = false;
    return bill;
  }

  /** No further figure will come, so the estimates stand. */
  close(): void {
    this.#isClosed = true;
    for (const { bill } of this.#estimates.splice(0)) finalise(bill);
  }

  /** One step can be handed over on several bills, when a call comes late. The first of them bears it. */
  #correct(usage: Usage): void {
    this.#estimates.splice(0).forEach(({ bill, exact }, index) => {
      bill.usage = index === 0 ? addUsage(exact, usage) : exact;
      bill.estimated = false;
      finalise(bill);
    });
  }

  #charge(usage: Usage): void {
    this.#unbilled = addUsage(this.#unbilled, usage);
    this.#stepUnreported = false;
  }
}

function finalise(bill: Bill): void {
  bill.isFinal = true;
  bill.onFinal?.();
}
