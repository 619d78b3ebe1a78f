import { create, toBinary } from "@bufbuild/protobuf";
import { createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { Channel } from "../../src/core/async/channel.ts";
import { blobId } from "../../src/wire/blob.ts";
import { ConversationStateSchema } from "../../src/wire/gen/agent/v1/conversation_pb.ts";
import { AgentService } from "../../src/wire/gen/agent/v1/service_pb.ts";

export async function bearerFor(sim) {
  const exchange = { method: "POST", headers: { authorization: "Bearer key" } };
  const { accessToken } = await (await fetch(`${sim.url}/auth/exchange_user_api_key`, exchange)).json();
  return { authorization: `Bearer ${accessToken}` };
}

export function runRequest({
  text = "Hello",
  state = new Uint8Array(),
  model = "sim-plain",
  parameters = [],
  tools = [],
  resume = false,
}) {
  const action = resume
    ? { case: "resume", value: { requestContext: {} } }
    : { case: "send", value: { userMessage: { text }, requestContext: {} } };
  const value = {
    conversationState: state,
    action: { action },
    requestedModel: { modelId: model, parameters },
    mcpTools: { tools },
  };
  return { message: { case: "runRequest", value } };
}

/** The least that a direct client does, for what the SDK would never send. It answers every call with "ok". */
export class BareClient {
  blobs = new Map();

  /** Stores root messages, and returns a conversation state that lists them. */
  seed(messages) {
    const rootMessages = messages.map((message) => {
      const data = Buffer.from(JSON.stringify(message));
      this.blobs.set(blobId(data).toString("hex"), data);
      return blobId(data);
    });
    return toBinary(ConversationStateSchema, create(ConversationStateSchema, { rootMessages }));
  }

  /** Resolves with the last checkpoint. */
  async turn(sim, { headers = undefined, onUpdate = (_) => {}, ...request } = {}) {
    const outgoing = new Channel();
    const send = (kind, value) => outgoing.push({ message: { case: kind, value } });
    outgoing.push(runRequest(request));
    const client = createClient(AgentService, createConnectTransport({ baseUrl: sim.url, httpVersion: "2" }));
    const messages = (async function* () {
      yield* outgoing;
    })();
    let checkpoint: Uint8Array | undefined;
    for await (const { message } of client.run(messages, { headers: headers ?? (await bearerFor(sim)) })) {
      const { id, args, update } = message.value;
      if (message.case === "checkpoint") checkpoint = message.value;
      else if (message.case === "update") await onUpdate(update);
      else if (message.case === "kv") {
        const name = Buffer.from(args.value.blobId).toString("hex");
        if (args.case === "setBlob") this.blobs.set(name, args.value.blobData);
        send("kv", { id, result: { case: args.case, value: { blobData: this.blobs.get(name) } } });
      } else if (message.case === "exec") {
        const success = { content: [{ content: { case: "text", value: { text: "ok" } } }] };
        send("exec", { id, result: { case: "mcp", value: { result: { case: "success", value: success } } } });
        send("execControl", { control: { case: "streamClose", value: { id } } });
      } else if (message.case === "query") send("response", { id });
    }
    return checkpoint;
  }
}
