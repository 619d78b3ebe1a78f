import { once } from "node:events";
import http2 from "node:http2";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { onTestFinished } from "vitest";
import { Envelopes } from "../../src/backends/direct/envelopes.ts";
import { createDirectBackend } from "../../src/backends/direct/index.ts";
import type { SimulatorOptions } from "../../src/simulator/index.ts";
import { AgentClientMessageSchema, AgentServerMessageSchema } from "../../src/wire/gen/agent/v1/service_pb.ts";
import { type Rig, useRig } from "./rig.ts";

export const EXCHANGE = "/auth/exchange_user_api_key";

export function useDirectRig(http1: boolean, options: SimulatorOptions = {}) {
  return useRig(({ apiKey, teamId }) => createDirectBackend({ apiKey, teamId, http1, version: "1.2.3" }), options);
}

/** A backend for this test alone, which is told to send its runs to `agentUrl`. */
export async function another(rig: Rig, agentUrl = undefined) {
  rig.simulator.agentUrl = agentUrl;
  const backend = await rig.create();
  onTestFinished(() => {
    rig.simulator.agentUrl = undefined;
    return backend.close();
  });
  return backend;
}

export const frame = (kind, value) =>
  encodeEnvelope(
    0,
    toBinary(AgentServerMessageSchema, create(AgentServerMessageSchema, { message: { case: kind, value } })),
  );
export const update = (kind, value = {}) => frame("update", { update: { case: kind, value } });
export const GOOD_ENDING = Buffer.concat([update("turnEnded"), encodeEnvelope(2, Buffer.from("{}"))]);

/** An agent server that does only what the test writes, for what the simulator is too well-behaved to do. */
export async function bareAgent(rig: Rig, options = {}) {
  const agent = {
    backend: undefined,
    sessions: [],
    streams: [],
    received: [],
    serve: (stream) => stream.end(GOOD_ENDING),
  };
  const server = http2.createServer(options).on("session", (session) => agent.sessions.push(session));
  server.on("stream", (stream) => {
    const envelopes = new Envelopes((_, data) => {
      const { message } = fromBinary(AgentClientMessageSchema, data);
      agent.received.push(message);
      if (message.case !== "runRequest") return;
      agent.streams.push(stream);
      stream.respond({ ":status": 200, "content-type": "application/connect+proto" });
      agent.serve(stream);
    });
    stream.on("error", () => {}).on("data", (chunk) => envelopes.push(chunk));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  agent.backend = await another(rig, `http://127.0.0.1:${server.address().port}`);
  return agent;
}
