import type { Account } from "../accounts/account.ts";
import type { Backend, ModelChoice, ThinkingRequest } from "../core/backend.ts";
import { CaretgateError, overflowError } from "../core/error.ts";
import type { ClientMessage, Transcript } from "../core/transcript.ts";
import type { ContextWindow } from "../core/turn/driver.ts";
import { enforce } from "../policy/enforce.ts";
import type { Policy, PolicyContext } from "../policy/policy.ts";
import type { Ledger } from "../store/ledger.ts";
import { endsInRepeats } from "./repeats.ts";

/** Who wants to run which model, and under what policy. */
export interface Applicant extends ThinkingRequest {
  readonly model: string;
  readonly policy: Policy | undefined;
  /** Its `caller` pays. */
  readonly context: PolicyContext;
}

/** One person's use of one model, with every check that their runs must pass. Each check throws if it fails. */
export class Admission {
  readonly owner: string;
  readonly backend: Backend;
  readonly choice: ModelChoice;
  readonly window: ContextWindow;
  readonly #applicant: Applicant;
  readonly #account: Account;
  readonly #ledger: Ledger;

  constructor(applicant: Applicant, account: Account, choice: ModelChoice, ledger: Ledger) {
    this.owner = applicant.context.caller;
    this.backend = account.backend;
    this.choice = choice;
    this.window = account.catalog.windowOf(choice);
    this.#applicant = applicant;
    this.#account = account;
    this.#ledger = ledger;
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

  /** Comes before every step. `unrecorded` is the tokens that have been spent and are not in the ledger yet. */
  async checkLimits(history: readonly ClientMessage[], unrecorded: number): Promise<void> {
    const { repeatedCalls, dailyTokens } = this.#account.breakers;
    // These messages hold no figures, because some clients retry any error whose text has 429 or 500 in it.
    if (repeatedCalls > 0 && endsInRepeats(history, repeatedCalls)) {
      throw new CaretgateError(
        "breaker",
        "Stopped a loop: the model keeps doing the same thing and getting the same response. " +
          "Send a different message to go on, or raise Caretgate's breakers.repeatedCalls.",
      );
    }
    if (dailyTokens === 0) return;
    if (unrecorded + (await this.#ledger.tokensSince(this.owner, new Date().setHours(0, 0, 0, 0))) >= dailyTokens) {
      throw new CaretgateError(
        "breaker",
        "Today's token budget is spent. It starts afresh at midnight, or raise Caretgate's breakers.dailyTokens.",
      );
    }
  }
}
