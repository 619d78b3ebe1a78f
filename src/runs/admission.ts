import type { Account } from "../accounts/account.ts";
import type { Budget } from "../accounts/budget.ts";
import type { Backend, ModelChoice, ThinkingRequest } from "../core/backend.ts";
import { CaretgateError, overflowError } from "../core/error.ts";
import type { Price } from "../core/price.ts";
import type { ClientMessage, Transcript } from "../core/transcript.ts";
import type { ContextWindow } from "../core/turn/driver.ts";
import { isFast } from "../core/variants.ts";
import { enforce } from "../policy/enforce.ts";
import type { Policy, PolicyContext } from "../policy/policy.ts";
import { type Budgets, type Spend, unpriced } from "./budgets.ts";
import { endsInRepeats } from "./repeats.ts";
import type { Tariff } from "./usage-recorder.ts";

/** Who wants to run which model, and under what policy. */
export interface Applicant extends ThinkingRequest {
  readonly model: string;
  readonly policy: Policy | undefined;
  /** Its `caller` pays. */
  readonly context: PolicyContext;
  /** The caller's named key, if they use one. */
  readonly keyName?: string | undefined;
  /** Those that hold beside the caller's own. */
  readonly budgets?: readonly Budget[] | undefined;
}

/** What an applicant was found to have. */
export interface Standing {
  readonly account: Account;
  readonly choice: ModelChoice;
  readonly price: Price | undefined;
  readonly budgets: Budgets;
  /** Finds the account again, since a key or a limit can change during a run. */
  currentAccount(): Promise<Account>;
}

/** One person's use of one model, with every check that their runs must pass. Each check throws if it fails. */
export class Admission {
  readonly owner: string;
  readonly backend: Backend;
  readonly choice: ModelChoice;
  readonly window: ContextWindow;
  readonly tariff: Tariff;
  readonly #applicant: Applicant;
  readonly #standing: Standing;

  constructor(applicant: Applicant, standing: Standing) {
    const { account, choice, price } = standing;
    this.owner = applicant.context.caller;
    this.backend = account.backend;
    this.choice = choice;
    this.window = account.catalog.windowOf(choice);
    this.tariff = { model: choice.model.id, isFast: isFast(choice), price, budgets: budgetsIn(account, applicant) };
    this.#applicant = applicant;
    this.#standing = standing;
  }

  /** Whether a response must pass `checkResponse` before anyone sees any of it. */
  get holdsResponses(): boolean {
    return this.#applicant.policy?.holdsResponses ?? false;
  }

  /** Whether `checkPrompt` reads what it is given. */
  get judgesPrompts(): boolean {
    return this.#applicant.policy?.judgesPrompts ?? false;
  }

  async checkPrompt(subject: string, { system, messages }: Transcript): Promise<void> {
    const { policy, context } = this.#applicant;
    if (policy) await enforce(policy.beforeModel({ model: this.choice.model.id, system, messages }, context), subject);
  }

  /** Gives the reasoning that may be shown. Reasoning that the policy denies is withheld, and the answer stands. */
  async checkResponse(text: string, reasoning = ""): Promise<string> {
    const { policy, context } = this.#applicant;
    if (!policy?.holdsResponses) return reasoning;
    await enforce(policy.onResponse({ text, kind: "answer" }, context), "The response");
    const verdict = reasoning ? await policy.onResponse({ text: reasoning, kind: "reasoning" }, context) : undefined;
    return verdict?.action === "allow" ? reasoning : "";
  }

  /** Upstream would silently drop what does not fit. */
  checkFit(tokens: number): void {
    if (tokens > this.window.limit) throw overflowError(tokens, this.window.limit);
  }

  /** Comes before every step. `unrecorded` is what has been spent and is not in the ledger yet. */
  async checkLimits(history: readonly ClientMessage[], unrecorded: Spend): Promise<void> {
    const account = await this.#standing.currentAccount();
    const { repeatedCalls } = account;
    // This message holds no figures, because some clients retry any error whose text has 429 or 500 in it.
    if (repeatedCalls > 0 && endsInRepeats(history, repeatedCalls)) {
      throw new CaretgateError(
        "breaker",
        "Stopped a loop: the model keeps doing the same thing and getting the same response. " +
          "Send a different message to go on, or raise Caretgate's breakers.repeatedCalls.",
      );
    }
    const budgets = budgetsIn(account, this.#applicant);
    if (budgets.length === 0) return;
    const { model, isFast, price } = this.tariff;
    const inDollars = budgets.find(({ unit }) => unit === "dollars");
    if (inDollars && !price) throw unpriced(isFast ? `${model}-fast` : model, inDollars);
    await this.#standing.budgets.check(budgets, unrecorded);
  }
}

function budgetsIn(account: Account, { budgets }: Applicant): readonly Budget[] {
  return budgets ? [...budgets, ...account.budgets] : account.budgets;
}
