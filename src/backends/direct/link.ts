/** One run's two-way stream, and the reading of its server side, which is the same on both transports. */
import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { endStreamFlag, endStreamFromJson } from "@connectrpc/connect/protocol-connect";
import { AgentClientMessageSchema } from "../../wire/gen/agent/v1/service_pb.ts";
import { decode, type Incoming } from "./decode.ts";
import { Envelopes } from "./envelopes.ts";
import { connectFault, connectionFault, garbageFault, httpFault } from "./failure.ts";

export type Outgoing = NonNullable<MessageInitShape<typeof AgentClientMessageSchema>["message"]>;

export interface Listener {
  message(message: Incoming): void;
  /** The stream is over: properly if there is no `error`. Only the first call counts. */
  end(error?: unknown): void;
}

export interface Link {
  /** Takes an encoded client message. Does nothing once the link is closed. */
  send(message: Uint8Array): void;
  /** Stops the run upstream, unless the server has ended it. */
  close(): void;
}

export interface Transport {
  /** Rejects only if nothing was written. */
  open(headers: Readonly<Record<string, string>>, listener: Listener): Promise<Link>;
  warm(): Promise<unknown>;
  close(): void;
}

export const STREAM_HEADERS = { "content-type": "application/connect+proto", "connect-protocol-version": "1" };
const EMPTY_ENDING = Buffer.from("{}");
const MAX_REFUSAL_LENGTH = 4096;

export function encode(message: Outgoing): Uint8Array {
  return toBinary(AgentClientMessageSchema, create(AgentClientMessageSchema, { message }));
}

/**
 * Hands over messages in the tick in which they arrive. Connect's own client would pass each through a chain of
 * asynchronous generators, and keep that chain for every parked run.
 */
export function readReply(status: number, headers: IncomingHttpHeaders, body: Readable, listener: Listener): void {
  if (status !== 200 || !headers["content-type"]?.startsWith(STREAM_HEADERS["content-type"])) {
    readRefusal(status, headers, body, listener);
    return;
  }
  let isWhole = false;
  const envelopes = new Envelopes((flags, data) => {
    if (flags === 0) return listener.message(decode(data));
    if (flags !== endStreamFlag) throw new Error("Compression was not offered.");
    isWhole = true;
    // The parser makes an error, with its stack, even for the usual empty ending.
    const error = Buffer.compare(data, EMPTY_ENDING) === 0 ? undefined : endStreamFromJson(data).error;
    listener.end(error && connectFault(error));
  });
  body.on("data", (chunk: Buffer) => {
    try {
      envelopes.push(chunk);
    } catch {
      listener.end(garbageFault("a message"));
    }
  });
  body.on("end", () => isWhole || listener.end(connectionFault("the stream was cut short", false)));
}

function readRefusal(status: number, headers: IncomingHttpHeaders, body: Readable, listener: Listener): void {
  let text = "";
  const refuse = (): void =>
    listener.end(status === 200 ? garbageFault("a reply") : httpFault(status, headers["retry-after"], text));
  body.setEncoding("utf8").on("data", (chunk: string) => {
    text += chunk;
    if (text.length > MAX_REFUSAL_LENGTH) refuse();
  });
  // These go first, since the transport's own listeners would report a broken connection.
  for (const event of ["end", "error", "close"]) body.prependListener(event, refuse);
}
