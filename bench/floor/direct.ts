// The floor of the `direct` route: one open HTTP/2 connection, and conversations in memory. Of the product it uses only
// the message types that are generated from `proto/`.
import { once } from "node:events";
import { connect } from "node:http2";
import { create, fromBinary, fromJson, type MessageInitShape, toBinary, toJson } from "@bufbuild/protobuf";
import { ValueSchema } from "@bufbuild/protobuf/wkt";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import {
  AgentClientMessageSchema,
  type AgentServerMessage,
  AgentServerMessageSchema,
} from "../../src/wire/gen/agent/v1/service_pb.ts";
import { relay } from "./relay.ts";

type Outgoing = MessageInitShape<typeof AgentClientMessageSchema>["message"];

const HEAD_BYTES = 5;
const url = process.env.CURSOR_BACKEND_URL as string;
const login = await fetch(`${url}/auth/exchange_user_api_key`, {
  method: "POST",
  headers: { authorization: "Bearer key", "content-type": "application/json" },
  body: "{}",
});
const HEADERS = {
  ":method": "POST",
  ":path": "/agent.v1.AgentService/Run",
  authorization: `Bearer ${((await login.json()) as { accessToken: string }).accessToken}`,
  "content-type": "application/connect+proto",
};
const session = connect(url, { maxSessionMemory: 1024 });
await once(session, "remoteSettings");
const states = new Map<string, Uint8Array>();
const blobs = new Map<string, Uint8Array>();

relay(({ key, system, text, tools: declared }, client) => {
  const stream = session.request(HEADERS);
  const send = (message: Outgoing): void => {
    stream.cork();
    stream.write(encodeEnvelope(0, toBinary(AgentClientMessageSchema, create(AgentClientMessageSchema, { message }))));
    process.nextTick(() => stream.uncork());
  };
  const tools = declared.map(({ name, description, parameters }) => {
    const inputSchema = toBinary(ValueSchema, fromJson(ValueSchema, parameters));
    return { name: `floor-${name}`, toolName: name, providerIdentifier: "floor", description, inputSchema };
  });
  const requestContext = { rules: [{ fullPath: "/AGENTS.md", content: system, type: { global: {} } }], tools };

  function receive({ case: kind, value }: AgentServerMessage["message"]): void {
    if (kind === "update" && value.update.case === "textDelta") client.send({ content: value.update.value.text });
    if (kind === "checkpoint") states.set(key, value);
    if (kind === "kv" && value.args.case) {
      const name = Buffer.from(value.args.value.blobId).toString("hex");
      if (value.args.case === "setBlob") blobs.set(name, value.args.value.blobData);
      const found = { case: "getBlob", value: { blobData: blobs.get(name) } } as const;
      const result = value.args.case === "setBlob" ? ({ case: "setBlob", value: {} } as const) : found;
      send({ case: "kv", value: { id: value.id, result } });
    }
    if (kind !== "exec") return;
    const { id, execId, args } = value;
    const reply = (result: object): void => {
      send({ case: "exec", value: { id, execId, result: result as never } });
      send({ case: "execControl", value: { control: { case: "streamClose", value: { id } } } });
    };
    if (args.case === "requestContext") reply({ case: args.case, value: { success: { requestContext } } });
    if (args.case !== "mcp") return;
    const input = Object.entries(args.value.args).map(([name, value]) => [name, toJson(ValueSchema, value)]);
    client.park(args.value.toolCallId, args.value.toolName, Object.fromEntries(input), (text) => {
      const content = [{ content: { case: "text", value: { text } } }];
      reply({ case: "mcp", value: { result: { case: "success", value: { content } } } });
    });
  }

  let unread: Buffer = Buffer.alloc(0);
  stream.on("data", (chunk: Buffer) => {
    unread = unread.length > 0 ? Buffer.concat([unread, chunk]) : chunk;
    while (unread.length >= HEAD_BYTES && unread.length >= HEAD_BYTES + unread.readUInt32BE(1)) {
      const end = HEAD_BYTES + unread.readUInt32BE(1);
      if (unread[0] === 0) receive(fromBinary(AgentServerMessageSchema, unread.subarray(HEAD_BYTES, end)).message);
      else client.end();
      unread = unread.subarray(end);
    }
  });

  const userMessage = { text, messageId: crypto.randomUUID() };
  send({
    case: "runRequest",
    value: {
      conversationState: states.get(key) ?? new Uint8Array(),
      conversationId: crypto.randomUUID(),
      action: { action: { case: "send", value: { userMessage, requestContext } } },
      mcpTools: { tools },
      requestedModel: { modelId: "sim-plain" },
    },
  });
});
