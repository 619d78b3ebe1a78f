// The agent's side of Cursor's wire protocol.
import { connect } from "node:http2";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { AgentClientMessageSchema, AgentServerMessageSchema } from "../../../src/wire/gen/agent/v1/service_pb.ts";
import { ErrorDetailsSchema } from "../../../src/wire/gen/aiserver/v1/error_pb.ts";
import { http } from "./http.ts";

/** Without a key, the agent has a sign-in of its own, which a simulator that takes any key accepts. */
const { CURSOR_BACKEND_URL, CURSOR_API_KEY = "stored-sign-in" } = process.env;
const END_OF_STREAM = 2;

export async function account(path, body = undefined) {
  const headers = { authorization: `Bearer ${CURSOR_API_KEY}`, "x-cursor-client-type": "cli" };
  const response = await http(CURSOR_BACKEND_URL + path, headers, body);
  if (response.status === 401) throw { code: -32000, message: `Authentication required for ${CURSOR_API_KEY}` };
  return JSON.parse(response.body);
}

/** Opens a run. `messages` throws a failure in the words of Cursor's CLI, whose class names are minified. */
export async function openRun() {
  const { accessToken } = await account("/auth/exchange_user_api_key", "");
  const connection = connect(CURSOR_BACKEND_URL).on("error", () => {});
  const stream = connection.request({
    ":method": "POST",
    ":path": "/agent.v1.AgentService/Run",
    "content-type": "application/connect+proto",
    authorization: `Bearer ${accessToken}`,
  });
  let status = 200;
  stream.on("response", (headers) => {
    status = headers[":status"];
  });

  async function* messages() {
    let unread = Buffer.alloc(0);
    try {
      for await (const chunk of stream) {
        if (status !== 200) break;
        unread = Buffer.concat([unread, chunk]);
        while (unread.length >= 5 && unread.length >= 5 + unread.readUInt32BE(1)) {
          const [flags, body] = [unread[0], unread.subarray(5, 5 + unread.readUInt32BE(1))];
          unread = unread.subarray(5 + body.length);
          if (flags === END_OF_STREAM) return JSON.parse(body.toString()).error;
          yield fromBinary(AgentServerMessageSchema, body).message;
        }
      }
    } catch {}
    return { code: "unavailable", message: status === 200 ? "Connection closed" : `HTTP ${status}` };
  }

  return {
    send(kind, value) {
      const body = toBinary(
        AgentClientMessageSchema,
        create(AgentClientMessageSchema, { message: { case: kind, value } }),
      );
      const head = Buffer.alloc(5);
      head.writeUInt32BE(body.length, 1);
      if (stream.writable) stream.write(Buffer.concat([head, body]));
    },
    async *messages() {
      const error = yield* messages();
      if (!error) return;
      const wording =
        error.details && fromBinary(ErrorDetailsSchema, Buffer.from(error.details[0].value, "base64")).details;
      throw new Error(`T: [${error.code}] ${wording ? `${wording.title} ${wording.detail}` : error.message}`);
    },
    close: () => connection.destroy(),
  };
}
