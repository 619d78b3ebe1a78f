import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { Channel } from "../core/async/channel.ts";
import type {
  ConversationAction,
  KvClientMessage,
  KvServerMessageSchema,
} from "../wire/gen/agent/v1/conversation_pb.ts";
import type { ExecClientMessage, ExecServerMessageSchema } from "../wire/gen/agent/v1/exec_pb.ts";
import type {
  InteractionQuerySchema,
  InteractionResponse,
  InteractionUpdateSchema,
} from "../wire/gen/agent/v1/interaction_pb.ts";
import {
  type AgentClientMessage,
  type AgentServerMessage,
  AgentServerMessageSchema,
} from "../wire/gen/agent/v1/service_pb.ts";
import type { RunState } from "./types.ts";

type Outgoing = NonNullable<MessageInitShape<typeof AgentServerMessageSchema>["message"]>;
export type Update = NonNullable<MessageInitShape<typeof InteractionUpdateSchema>["update"]>;
export type ExecArgs = NonNullable<MessageInitShape<typeof ExecServerMessageSchema>["args"]>;
type KvArgs = NonNullable<MessageInitShape<typeof KvServerMessageSchema>["args"]>;
type Query = NonNullable<MessageInitShape<typeof InteractionQuerySchema>["query"]>;

/** Everything that the client said about one exec before it closed it. */
export interface ExecReply {
  readonly results: ExecClientMessage["result"][];
  readonly thrown: string | undefined;
}

/** How a stream ends, once what was sent before has been written. */
type Ending = "close" | "reset" | ConnectError;

/** Unwinds a script whose run is over. */
export class RunOver extends Error {
  override readonly name = "RunOver";
}

/** How many messages may wait to be written before `send` makes its caller wait. */
const HIGH_WATER_MARK = 256;
const READY = Promise.resolve();

/** Lets a caller ignore a promise without its rejection becoming an unhandled one. */
export function ignorable<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

/** One run's two-way stream, whichever transport carries it. Once it has ended, everything rejects with `RunOver`. */
export class Link {
  state: RunState = "open";
  failure: ConnectError | undefined;
  onAction: (action: ConversationAction["action"]) => void = () => {};

  readonly #abort = new AbortController();
  readonly #closed = Promise.withResolvers<void>();
  readonly #outbox = new Channel<AgentServerMessage | Ending>();
  readonly #heartbeat: NodeJS.Timeout;
  #unwritten = 0;
  #drained: PromiseWithResolvers<void> | undefined;

  readonly #execs = new Map<number, PromiseWithResolvers<ExecReply> & Pick<ExecReply, "results">>();
  readonly #kvs = new Map<number, PromiseWithResolvers<KvClientMessage["result"]>>();
  readonly #queries = new Map<number, PromiseWithResolvers<InteractionResponse["answer"]>>();
  #nextId = 0;

  constructor(heartbeatMs: number) {
    this.#heartbeat = setInterval(() => {
      if (this.#unwritten === 0) this.update({ case: "heartbeat", value: {} });
    }, heartbeatMs);
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  send(message: Outgoing): Promise<void> {
    if (this.state !== "open") return ignorable(Promise.reject(this.signal.reason));
    this.#outbox.push(create(AgentServerMessageSchema, { message }));
    if (++this.#unwritten < HIGH_WATER_MARK) return READY;
    if (!this.#drained) {
      this.#drained = Promise.withResolvers();
      ignorable(this.#drained.promise);
    }
    return this.#drained.promise;
  }

  update(update: Update): Promise<void> {
    return this.send({ case: "update", value: { update } });
  }

  exec(args: ExecArgs): Promise<ExecReply> {
    const waiter = { ...Promise.withResolvers<ExecReply>(), results: [] };
    return this.#ask(this.#execs, waiter, (id) => ({ case: "exec", value: { id, execId: `exec-${id}`, args } }));
  }

  kv(args: KvArgs): Promise<KvClientMessage["result"]> {
    return this.#ask(this.#kvs, Promise.withResolvers(), (id) => ({ case: "kv", value: { id, args } }));
  }

  query(query: Query): Promise<InteractionResponse["answer"]> {
    return this.#ask(this.#queries, Promise.withResolvers(), (id) => ({ case: "query", value: { id, query } }));
  }

  #ask<T, Waiter extends PromiseWithResolvers<T>>(
    waiters: Map<number, Waiter>,
    waiter: Waiter & PromiseWithResolvers<T>,
    message: (id: number) => Outgoing,
  ): Promise<T> {
    if (this.state !== "open") return Promise.reject(this.signal.reason);
    const id = this.#nextId++;
    waiters.set(id, waiter);
    this.send(message(id));
    return waiter.promise;
  }

  /** Only the first call counts. */
  end(state: Exclude<RunState, "open">, ending: Ending): void {
    if (this.state !== "open") return;
    this.state = state;
    if (ending instanceof ConnectError) this.failure = ending;
    clearInterval(this.#heartbeat);
    this.#outbox.close(ending);
    const over = new RunOver(`The run is ${state}.`);
    this.#abort.abort(over);
    this.#drained?.reject(over);
    for (const waiters of [this.#execs, this.#kvs, this.#queries]) {
      for (const waiter of waiters.values()) waiter.reject(over);
      waiters.clear();
    }
    this.#closed.resolve();
  }

  cancel(): void {
    this.end("cancelled", new ConnectError("The client cancelled the run.", Code.Canceled));
  }

  /** Reads the client's side to its end. A client that has closed its side can answer nothing, so it has gone. */
  async read(incoming: AsyncIterator<AgentClientMessage>): Promise<void> {
    try {
      for (let next = await incoming.next(); !next.done; next = await incoming.next()) this.#receive(next.value);
    } catch (caught) {
      const error = ConnectError.from(caught);
      if (error.code === Code.InvalidArgument) this.end("failed", error);
    }
    this.cancel();
  }

  /** The server's side of the stream. */
  async *write(reset: () => Promise<void>): AsyncGenerator<AgentServerMessage> {
    for await (const item of this.#outbox) {
      if (item === "close") return;
      if (item === "reset") return await reset();
      if (item instanceof ConnectError) throw item;
      yield item;
      if (--this.#unwritten === 0) {
        this.#drained?.resolve();
        this.#drained = undefined;
      }
    }
  }

  #receive({ message }: AgentClientMessage): void {
    switch (message.case) {
      case "exec":
        this.#execs.get(message.value.id)?.results.push(message.value.result);
        break;
      case "execControl": {
        // A result alone settles nothing: the service is reported to hang until the exec is closed.
        // A throw does, since the SDK does not always close after one.
        const { control } = message.value;
        if (control.case !== "streamClose" && control.case !== "throw") break;
        const waiter = take(this.#execs, control.value.id);
        waiter?.resolve({
          results: waiter.results,
          thrown: control.case === "throw" ? control.value.error : undefined,
        });
        break;
      }
      case "kv":
        take(this.#kvs, message.value.id)?.resolve(message.value.result);
        break;
      case "response":
        take(this.#queries, message.value.id)?.resolve(message.value.answer);
        break;
      case "action":
        if (message.value.action.case === "cancel") this.cancel();
        else this.onAction(message.value.action);
        break;
      case "runRequest":
        throw new ConnectError("A stream carries one run request.", Code.InvalidArgument);
      case "heartbeat":
      case undefined:
        break;
    }
  }
}

function take<T>(waiters: Map<number, T>, id: number): T | undefined {
  const waiter = waiters.get(id);
  waiters.delete(id);
  return waiter;
}
