import {
  Code,
  ConnectError,
  type ConnectRouter,
  createConnectRouter,
  createContextKey,
  createContextValues,
  type HandlerContext,
} from "@connectrpc/connect";
import type { UniversalHandler } from "@connectrpc/connect/protocol";
import {
  compressionGzip,
  universalRequestFromNodeRequest,
  universalResponseToNodeResponse,
} from "@connectrpc/connect-node";
import { type AgentClientMessage, type AgentServerMessage, AgentService } from "../wire/gen/agent/v1/service_pb.ts";
import { DashboardService, Http2Config, ServerConfigService } from "../wire/gen/aiserver/v1/account_pb.ts";
import { BidiService } from "../wire/gen/aiserver/v1/bidi_pb.ts";
import { Account } from "./account.ts";
import { AppendQueues } from "./append-queues.ts";
import { type CatalogModel, DEFAULT_CATALOG } from "./catalog.ts";
import type { AccountFault } from "./faults.ts";
import { Link } from "./link.ts";
import { breakOff, Listener, type Request, type Response, respond } from "./listener.ts";
import { Generation } from "./model-context.ts";
import type { RunStart } from "./model-input.ts";
import { serveRest } from "./rest.ts";
import { type Script, SimulatedRun } from "./run.ts";

export interface SimulatorOptions {
  readonly script?: Script;
  /** A free one by default. */
  readonly port?: number;
  /** By default any key is good. */
  readonly apiKeys?: readonly string[];
  readonly models?: readonly CatalogModel[];
  /** Turn it off to keep `runs` and `requests` empty, and so memory bounded. */
  readonly record?: boolean;
  /** Turn it off for a network that carries only HTTP/1.1. */
  readonly http2?: boolean;
  readonly heartbeatMs?: number;
}

/** A failure at the level of HTTP, such as a proxy's error page. */
interface Refusal {
  /** By default, either route that starts a run. */
  readonly path?: string;
  readonly status: number;
  readonly body?: string;
  readonly contentType?: string;
  readonly times?: number;
}

const RUN_PATHS = ["/agent.v1.AgentService/Run", "/agent.v1.AgentService/RunSSE"];
const RESPONSE = createContextKey<Response | undefined>(undefined);

/** A stand-in for Cursor's backend, whose model is a script. */
export class Simulator {
  url = "";
  port = 0;
  script: Script;
  models: readonly CatalogModel[];
  /** For runs that start from now on. */
  heartbeatMs: number;
  /** Where the server's configuration sends runs, if not here. */
  agentUrl: string | undefined;
  /** A state of the account for which runs are turned down. */
  accountFault: AccountFault | undefined;
  /** Whether the account may replace Cursor's system prompt. */
  allowsSystemPrompt = false;
  /** Whether the account may ask what its conversations cost. Many are reported to be refused. */
  allowsUsage = false;
  /** Every run, in order. */
  runs: SimulatedRun[] = [];
  /** The path of every request, in order. */
  requests: string[] = [];

  readonly #record: boolean;
  readonly #http2: boolean;
  readonly #account: Account;
  readonly #listener: Listener;
  readonly #appendQueues = new AppendQueues();
  readonly #open = new Set<Link>();
  readonly #rpcs: ReadonlyMap<string, UniversalHandler>;
  #refusals: { readonly refusal: Refusal; left: number }[] = [];
  #generation = new Generation(false);

  private constructor(options: SimulatorOptions) {
    this.script = options.script ?? ((run) => run.text("This is a simulated reply."));
    this.models = options.models ?? DEFAULT_CATALOG;
    this.heartbeatMs = options.heartbeatMs ?? 5000;
    this.#record = options.record ?? true;
    this.#http2 = options.http2 ?? true;
    this.#account = new Account(options.apiKeys);
    const router = createConnectRouter({
      requestGate: (context) => this.#account.requireToken(context.requestHeader),
      acceptCompression: [compressionGzip],
      // On loopback, compressing replies would only add its own time to a benchmark.
      compressMinBytes: Number.MAX_SAFE_INTEGER,
    });
    this.#route(router);
    this.#rpcs = new Map(router.handlers.map((handler) => [handler.requestPath, handler]));
    this.#listener = new Listener((request, response) => this.#serve(request, response), this.#http2);
  }

  static async start(options: SimulatorOptions): Promise<Simulator> {
    const simulator = new Simulator(options);
    simulator.port = await simulator.#listener.listen(options.port ?? 0);
    // URL parsers read this as 127.0.0.1. Given that usual spelling, or localhost, Cursor's SDK turns off
    // certificate checks for its whole process.
    simulator.url = `http://127.1:${simulator.port}`;
    return simulator;
  }

  get openRuns(): number {
    return this.#open.size;
  }

  /** Lets the process end without closing it. */
  unref(): this {
    this.#listener.unref();
    return this;
  }

  refuseNext(refusal: Refusal): void {
    this.#refusals.push({ refusal, left: refusal.times ?? 1 });
  }

  /** Every access token issued so far is refused from now on. Open streams stay open. */
  expireTokens(): void {
    this.#account.expireTokens();
  }

  dropConnections(): void {
    this.#listener.dropConnections();
  }

  /** A run that resumes any checkpoint from before now fails with `not_found`. */
  forgetConversations(): void {
    this.#generation = new Generation(true);
  }

  /** Forgets the recorded runs and requests, and undoes `refuseNext`, `forgetConversations` and the account's state. */
  reset(): void {
    this.runs = [];
    this.requests = [];
    this.#refusals = [];
    this.accountFault = undefined;
    this.allowsSystemPrompt = false;
    this.allowsUsage = false;
    this.#generation = new Generation(false);
  }

  async close(): Promise<void> {
    const closed = this.#listener.close();
    for (const link of this.#open) link.cancel();
    await closed;
  }

  async #serve(request: Request, response: Response): Promise<void> {
    const [path = ""] = (request.url ?? "").split("?", 1);
    if (this.#record) this.requests.push(path);
    const refusal = this.#takeRefusal(path);
    if (refusal) {
      request.resume();
      return respond(response, refusal.status, refusal.contentType ?? "text/html", refusal.body ?? "");
    }
    const rpc = this.#rpcs.get(path);
    if (!rpc) {
      const { models, accountFault: fault } = this;
      const billed = this.allowsUsage ? this.runs : undefined;
      return serveRest(request, response, { account: this.#account, models, fault, billed });
    }
    const values = createContextValues().set(RESPONSE, response);
    const reply = await rpc(universalRequestFromNodeRequest(request, response, undefined, values));
    await universalResponseToNodeResponse(reply, response);
  }

  #takeRefusal(path: string): Refusal | undefined {
    this.#refusals = this.#refusals.filter(({ left }) => left > 0);
    const due = this.#refusals.find(({ refusal }) => (refusal.path ? [refusal.path] : RUN_PATHS).includes(path));
    if (due) due.left--;
    return due?.refusal;
  }

  #route(router: ConnectRouter): void {
    router.service(AgentService, {
      run: (incoming, context) => this.#serveRun(incoming[Symbol.asyncIterator](), context, "http2"),
      runSSE: ({ requestId }, context) =>
        this.#serveRun(this.#appendQueues.read(requestId, context.signal), context, "http1"),
    });
    router.service(BidiService, {
      bidiAppend: (append) => {
        this.#appendQueues.append(append);
        return {};
      },
    });
    router.service(ServerConfigService, {
      getServerConfig: () => ({
        // The SDK speaks HTTP/2 to an http:// address only when told to, and then whatever its own settings say.
        http2Config: this.#http2 ? Http2Config.ALL_ENABLED : Http2Config.UNSPECIFIED,
        agentUrls: { agentUrl: this.url, agentnUrl: this.agentUrl ?? this.url },
      }),
    });
    router.service(DashboardService, {
      createUserApiKey: () => ({ apiKey: this.#account.createKey() }),
      getMe: () => ({ email: this.#account.email }),
      getUserPrivacyMode: () => ({}),
      getTeamAdminSettingsOrEmptyIfNotInTeam: () => ({}),
      getTeamReposOrEmptyIfNotInTeam: () => ({}),
    });
  }

  async *#serveRun(
    incoming: AsyncIterator<AgentClientMessage>,
    context: HandlerContext,
    transport: RunStart["transport"],
  ): AsyncGenerator<AgentServerMessage> {
    const link = await this.#startRun(incoming, context, transport);
    const response = context.values.get(RESPONSE);
    yield* link.write(async () => response && breakOff(response));
  }

  async #startRun(
    incoming: AsyncIterator<AgentClientMessage>,
    context: HandlerContext,
    transport: RunStart["transport"],
  ): Promise<Link> {
    const first = await incoming.next();
    if (first.done || first.value.message.case !== "runRequest") {
      throw new ConnectError("A stream starts with a run request.", Code.InvalidArgument);
    }
    context.signal.throwIfAborted();
    const request = first.value.message.value;
    const link = new Link(this.heartbeatMs);
    const run = new SimulatedRun({
      link,
      request,
      headers: context.requestHeader,
      transport,
      generation: this.#generation,
      standing: this,
    });
    if (this.#record) this.runs.push(run);
    this.#open.add(link);
    link.signal.addEventListener("abort", () => this.#open.delete(link));
    context.signal.addEventListener("abort", () => link.cancel());
    link.read(incoming);
    SimulatedRun.play(run, request, this.models, this.script);
    return link;
  }
}
