import type { Prompt, Reply } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";
import { estimatePrompt, NO_USAGE } from "../core/usage.ts";
import { UsageRecorder } from "../runs/usage-recorder.ts";
import { Attachments } from "./attachments/attachments.ts";
import { PdfReader } from "./attachments/pdf.ts";
import { type Client, Exchange, type GatewayServices } from "./exchange.ts";
import { ParkedRuns } from "./history/parked-runs.ts";
import { type Caller, prepare, type Request } from "./request.ts";
import { maySearch } from "./search.ts";
import { summarise, summaryPrompt } from "./summary.ts";

/** Serves stateless prompts from an upstream that keeps runs open. */
export class Gateway {
  readonly #services: GatewayServices;

  constructor(services: Omit<GatewayServices, "parked" | "pdfs">) {
    this.#services = { ...services, parked: new ParkedRuns(), pdfs: new PdfReader() };
  }

  /** Rejects with a `CaretgateError` or, if the client has left, with its signal's reason. */
  async respond(prompt: Prompt, caller: Caller, client: Client): Promise<Reply> {
    const { runs, policy } = this.#services;
    const recorder = new UsageRecorder(runs.sinks, caller);
    recorder.askedModel = prompt.model;
    recorder.onContinuation = client.onContinuation;
    try {
      const { model, thinking, effort } = prompt;
      const { owner, keyName } = caller;
      const admission = await runs.admit({ model, thinking, effort, policy, context: { caller: owner }, keyName });
      recorder.tariff = admission.tariff;
      let asked = prompt.summarise ? summaryPrompt(prompt) : prompt;
      if (asked.webSearch && !(await maySearch(this.#services, asked, caller.owner))) {
        asked = { ...asked, webSearch: undefined };
        client.onIgnored?.("web_search");
      }
      const attachments = new Attachments(this.#services, asked.messages, client.signal);
      const request = prepare(asked, admission.choice, caller, attachments);
      if (admission.judgesPrompts) {
        const messages = await attachments.forReading(request.messages);
        await admission.checkPrompt("The request", { system: request.system, messages });
      }
      const exchange = (one: Request, to: Client): Promise<Reply> =>
        new Exchange(this.#services, admission, one, to, recorder).respond();
      const askQuietly = (next: Prompt): Promise<Reply> =>
        exchange(prepare(next, admission.choice, caller, attachments), { ...client, onDelta: undefined });

      let reply: Reply;
      if (prompt.summarise) reply = await summarise(request, admission.window.limit, askQuietly);
      else if (prompt.maxTokens === 0) reply = emptyReply(await this.estimateTokens(prompt, client.signal));
      else reply = await exchange(request, client);
      await recorder.close(reply.finish.reason);
      return reply;
    } catch (caught) {
      await recorder.close(client.signal.aborted ? "cancelled" : CaretgateError.from(caught).code);
      throw caught;
    }
  }

  /** What turns a history's files and links into text and images, for a request that is answered elsewhere. */
  attachmentsOf(messages: Prompt["messages"], signal: AbortSignal): Attachments {
    return new Attachments(this.#services, messages, signal);
  }

  /** A local estimate, in which a file counts as its text. */
  async estimateTokens(
    { system, messages, tools }: Prompt,
    signal: AbortSignal = new AbortController().signal,
  ): Promise<number> {
    const read = await new Attachments(this.#services, messages, signal).forReading(messages);
    return estimatePrompt({ system, messages: read }, tools);
  }
}

function emptyReply(input: number): Reply {
  return {
    reasoning: "",
    text: "",
    searches: [],
    calls: [],
    finish: { reason: "length" },
    usage: { ...NO_USAGE, input },
  };
}
