import { fromBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { LRUCache } from "lru-cache";
import { Channel } from "../core/async/channel.ts";
import { type AgentClientMessage, AgentClientMessageSchema } from "../wire/gen/agent/v1/service_pb.ts";
import type { BidiAppendRequest } from "../wire/gen/aiserver/v1/bidi_pb.ts";

interface AppendQueue {
  readonly inOrder: Channel<AgentClientMessage | undefined>;
  /** Messages that overtook an earlier one, by number. */
  readonly early: Map<bigint, AgentClientMessage>;
  next: bigint;
}

/** Turns the appends of the HTTP/1.1 transport back into one ordered stream for each run. */
export class AppendQueues {
  readonly #open = new Map<string, AppendQueue>();
  /** An append may come before its stream, after it, or for one that was refused. */
  readonly #unclaimed = new LRUCache<string, AppendQueue>({ max: 4096 });

  append({ requestId, appendSeqno, data, dataBinary }: BidiAppendRequest): void {
    const id = requestId?.requestId ?? "";
    const queue = this.#open.get(id) ?? this.#waiting(id);
    queue.early.set(appendSeqno, decode(dataBinary.length > 0 ? dataBinary : Buffer.from(data, "hex")));
    for (; queue.early.has(queue.next); queue.next++) {
      queue.inOrder.push(queue.early.get(queue.next));
      queue.early.delete(queue.next);
    }
  }

  /** The messages of one run, until `signal` says that its stream has closed. */
  async *read(id: string, signal: AbortSignal): AsyncGenerator<AgentClientMessage> {
    if (signal.aborted) return;
    const queue = this.#waiting(id);
    this.#unclaimed.delete(id);
    this.#open.set(id, queue);
    signal.addEventListener("abort", () => {
      this.#open.delete(id);
      queue.inOrder.close(undefined);
    });
    for await (const message of queue.inOrder) if (message) yield message;
  }

  #waiting(id: string): AppendQueue {
    const queue = this.#unclaimed.get(id) ?? { inOrder: new Channel(), early: new Map(), next: 0n };
    this.#unclaimed.set(id, queue);
    return queue;
  }
}

function decode(bytes: Uint8Array): AgentClientMessage {
  try {
    return fromBinary(AgentClientMessageSchema, bytes);
  } catch {
    throw new ConnectError("The appended message is malformed.", Code.InvalidArgument);
  }
}
