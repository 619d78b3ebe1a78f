import type { Account } from "../accounts/account.ts";
import type { Prompt, Reply } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";
import { enforce } from "../policy/enforce.ts";
import { UsageRecorder } from "../runs/usage-recorder.ts";
import { type Client, Exchange, type Services } from "./exchange.ts";
import { OpenRuns } from "./history/parked-runs.ts";
import { type Caller, prepare } from "./request.ts";

export interface GatewayOptions extends Omit<Services, "runs" | keyof Account> {
  readonly accountOf: (owner: string) => Promise<Account>;
  readonly maxOpenRuns: number;
}

/** Serves stateless prompts from an upstream that keeps runs open. */
export class Gateway {
  readonly #accountOf: GatewayOptions["accountOf"];
  readonly #services: Omit<Services, keyof Account>;

  constructor({ maxOpenRuns, accountOf, ...services }: GatewayOptions) {
    this.#accountOf = accountOf;
    this.#services = { ...services, runs: new OpenRuns(maxOpenRuns) };
  }

  /** Rejects with a `CaretgateError` or, if the client has left, with its signal's reason. */
  async respond(prompt: Prompt, caller: Caller, client: Client): Promise<Reply> {
    const { sinks, policy } = this.#services;
    const recorder = new UsageRecorder(sinks, caller);
    try {
      const account = await this.#accountOf(caller.owner);
      const choice = await account.catalog.choose(prompt.model, prompt.effort);
      recorder.model = choice.model.id;
      const request = prepare(prompt, choice, caller);
      if (policy) {
        const { system, messages } = request;
        await enforce(
          policy.beforeModel({ model: choice.model.id, system, messages }, { caller: caller.owner }),
          "The request",
        );
      }
      const reply = await new Exchange({ ...this.#services, ...account }, request, client, recorder).respond();
      await recorder.close(reply.finish.reason);
      return reply;
    } catch (caught) {
      await recorder.close(client.signal.aborted ? "cancelled" : CaretgateError.from(caught).code);
      throw caught;
    }
  }

  /** Everyone's, unless an owner is named. */
  countRuns(owner?: string): { open: number; parked: number } {
    return this.#services.runs.count(owner);
  }

  /** Cancels every run, and refuses to start another. */
  close(): void {
    this.#services.runs.close();
  }
}
