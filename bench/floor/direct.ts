// The floor of the `direct` route: one open HTTP/2 connection, and conversations in memory.
import { once } from "node:events";
import { connect } from "node:http2";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { Account } from "../../src/backends/direct/account.ts";
import { Execs } from "../../src/backends/direct/execs.ts";
import { encode, type Incoming, type Outgoing, readReply, STREAM_HEADERS } from "../../src/backends/direct/link.ts";
import { RequestContext } from "../../src/backends/direct/request-context.ts";
import { relay } from "./relay.ts";

const account = new Account("key", "floor", undefined);
const authorization = await account.withToken(async (token) => `Bearer ${token}`);
const HEADERS = { ":method": "POST", ":path": "/agent.v1.AgentService/Run", authorization, ...STREAM_HEADERS };
const session = connect(account.backendUrl, { maxSessionMemory: 1024 });
await once(session, "remoteSettings");
const states = new Map<string, Uint8Array>();
const blobs = new Map<string, Uint8Array>();

relay(({ key, system, text, tools }, client) => {
  const stream = session.request(HEADERS);
  const send = (message: Outgoing): void => {
    stream.cork();
    stream.write(encodeEnvelope(0, encode(message)));
    process.nextTick(() => stream.uncork());
  };
  const requestContext = new RequestContext({ system, tools });
  const execs = new Execs(requestContext, send);

  function message({ case: kind, value }: Incoming): void {
    if (kind === "update" && value.update.case === "textDelta") client.send({ content: value.update.value.text });
    if (kind === "checkpoint") states.set(key, value);
    if (kind === "kv" && value.args.case) {
      const name = Buffer.from(value.args.value.blobId).toString("hex");
      if (value.args.case === "setBlob") blobs.set(name, value.args.value.blobData);
      const found = { case: "getBlob", value: { blobData: blobs.get(name) } } as const;
      const result = value.args.case === "setBlob" ? ({ case: "setBlob", value: {} } as const) : found;
      send({ case: "kv", value: { id: value.id, result } });
    }
    const event = kind === "exec" ? execs.serve(value) : undefined;
    if (event?.type !== "call") return;
    const { id, name, input } = event.call;
    client.park(id, name, input, (text) => execs.answer(id, { content: [{ type: "text", text }], isError: false }));
  }

  const end = (error: unknown): unknown => error ?? client.end();
  stream.on("response", (headers) => readReply(200, headers, stream, { message, end }));
  const opening = { state: states.get(key) ?? new Uint8Array(), prompt: { text, images: [] }, earlierTokens: 0 };
  send(requestContext.runRequest(opening, { modelId: "sim-plain" }));
});
