import { create, fromBinary } from "@bufbuild/protobuf";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import {
  InteractionUpdate_CallSchema,
  InteractionUpdateSchema,
  ToolCallSchema,
} from "../../wire/gen/agent/v1/interaction_pb.ts";
import { type AgentServerMessage, AgentServerMessageSchema } from "../../wire/gen/agent/v1/service_pb.ts";

export type Incoming = AgentServerMessage["message"];

/** A message under this size, such as a delta, takes no longer to decode than to look into. */
const SHORT_BYTES = 64;
const UPDATE = AgentServerMessageSchema.field.update.number;
const TOOL_CALL = InteractionUpdate_CallSchema.field.toolCall.number;
const MCP = ToolCallSchema.field.mcp.number;

/** The two updates that display a call, by their field numbers, with nothing in them. */
const EMPTY_DISPLAYS = new Map(
  (["toolCallStarted", "toolCallCompleted"] as const).map((name) => [
    InteractionUpdateSchema.field[name].number,
    create(AgentServerMessageSchema, { message: { case: "update", value: { update: { case: name, value: {} } } } }),
  ]),
);

/** Cursor echoes each call of a client's tool for display, and then again with its result. Those copies are not read. */
export function decode(data: Uint8Array): Incoming {
  const empty = data.length < SHORT_BYTES ? undefined : emptyIfEcho(data);
  return (empty ?? fromBinary(AgentServerMessageSchema, data)).message;
}

function emptyIfEcho(data: Uint8Array): AgentServerMessage | undefined {
  const reader = new BinaryReader(data);
  if (reader.tag()[0] !== UPDATE) return undefined;
  reader.uint32();
  const empty = EMPTY_DISPLAYS.get(reader.tag()[0]);
  if (!empty) return undefined;
  reader.uint32();
  return enter(reader, TOOL_CALL) && enter(reader, MCP) ? empty : undefined;
}

/** Moves the reader into the next field with this number, if there is one. */
function enter(reader: BinaryReader, wanted: number): boolean {
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === wanted) return reader.uint32() > 0;
    reader.skip(type, number);
  }
  return false;
}
