import type { Prompt, Reply } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";
import { UsageRecorder } from "../runs/usage-recorder.ts";
import { type Client, Exchange, type GatewayServices } from "./exchange.ts";
import { ParkedRuns } from "./history/parked-runs.ts";
import { type Caller, prepare } from "./request.ts";

/** Serves stateless prompts from an upstream that keeps runs open. */
export class Gateway {
  readonly #services: GatewayServices;

  constructor(services: Omit<GatewayServices, "parked">) {
    this.#services = { ...services, parked: new ParkedRuns() };
  }

  /** Rejects with a `CaretgateError` or, if the client has left, with its signal's reason. */
  async respond(prompt: Prompt, caller: Caller, client: Client): Promise<Reply> {
    const { runs, policy } = this.#services;
    const recorder = new UsageRecorder(runs.sinks, caller);
    recorder.onContinuation = client.onContinuation;
    try {
      const { model, thinking, effort } = prompt;
      const admission = await runs.admit({ model, thinking, effort, policy, context: { caller: caller.owner } });
      recorder.model = admission.choice.model.id;
      const request = prepare(prompt, admission.choice, caller);
      await admission.checkPrompt("The request", request);
      const reply = await new Exchange(this.#services, admission, request, client, recorder).respond();
      await recorder.close(reply.finish.reason);
      return reply;
    } catch (caught) {
      await recorder.close(client.signal.aborted ? "cancelled" : CaretgateError.from(caught).code);
      throw caught;
    }
  }
}
