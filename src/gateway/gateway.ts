import type { Prompt, Reply } from "../core/dialect.ts";
import { type Client, Exchange, type Services } from "./exchange.ts";
import { OpenRuns } from "./open-runs.ts";
import { type Caller, prepare } from "./request.ts";

export interface GatewayOptions extends Omit<Services, "runs"> {
  readonly maxOpenRuns: number;
}

/** Serves stateless prompts from an upstream that keeps runs open. */
export class Gateway {
  readonly #services: Services;

  constructor({ maxOpenRuns, ...services }: GatewayOptions) {
    this.#services = { ...services, runs: new OpenRuns(maxOpenRuns) };
  }

  /** Rejects with a `CaretgateError` or, if the client has left, with its signal's reason. */
  async respond(prompt: Prompt, caller: Caller, client: Client): Promise<Reply> {
    const choice = await this.#services.catalog.choose(prompt.model, prompt.effort);
    return new Exchange(this.#services, prepare(prompt, choice, caller), client).respond();
  }

  /** Cancels every run, and refuses to start another. */
  close(): void {
    this.#services.runs.close();
  }
}
