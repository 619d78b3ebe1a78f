/** How each of Cursor's own tools and questions is turned down. Nothing here touches the host. */
import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type { ExecClientMessageSchema, ExecServerMessage } from "../../wire/gen/agent/v1/exec_pb.ts";
import {
  type InteractionQuery,
  InteractionResponse_VerdictSchema,
  InteractionResponseSchema,
} from "../../wire/gen/agent/v1/interaction_pb.ts";
import type { Outgoing } from "./link.ts";

export type ExecResult = NonNullable<MessageInitShape<typeof ExecClientMessageSchema>["result"]>;
type Served = "mcp" | "requestContext" | "mcpState" | "listMcpResources" | undefined;

export function refuseExec(args: Exclude<ExecServerMessage["args"], { case: Served }>, reason: string): ExecResult {
  switch (args.case) {
    case "shell":
    case "shellStream":
    case "backgroundShell": {
      const { command, workingDirectory } = args.value;
      return { case: args.case, value: { result: { case: "rejected", value: { command, workingDirectory, reason } } } };
    }
    case "read":
    case "ls":
    case "delete":
      return { case: args.case, value: { result: { case: "rejected", value: { target: args.value.path, reason } } } };
    case "write":
      return { case: args.case, value: { result: { case: "error", value: { target: args.value.path, reason } } } };
    case "fetch":
      return { case: args.case, value: { result: { case: "error", value: { target: args.value.url, reason } } } };
    case "grep":
      return { case: args.case, value: { result: { case: "error", value: { reason } } } };
    case "diagnostics":
    case "readMcpResource":
      return { case: args.case, value: { rejected: { reason } } };
    case "computerUse":
    case "shellStdin":
      return { case: args.case, value: { error: { reason } } };
  }
}

export function refuseQuery({ id, query, $unknown }: InteractionQuery, reason: string): Outgoing {
  const rejected = { result: { case: "rejected", value: { reason } } } as const;
  switch (query.case) {
    case "webSearch":
    case "webFetch":
    case "switchMode":
    case "generateImage":
    case "mcpAuth":
      return { case: "response", value: { id, answer: { case: query.case, value: rejected } } };
    case "askQuestion":
      return { case: "response", value: { id, answer: { case: query.case, value: { result: rejected } } } };
    case "createPlan": {
      const result = { result: { case: "error", value: { reason } } } as const;
      return { case: "response", value: { id, answer: { case: query.case, value: { result } } } };
    }
    case "setupVm":
      // This query's answer has no way to refuse, so it gets an empty one, which claims no success.
      return { case: "response", value: { id, answer: { case: query.case, value: {} } } };
    case undefined: {
      // An unknown query. Most answers are a verdict under the query's own field number, so we send a rejection there.
      const verdict = toBinary(InteractionResponse_VerdictSchema, create(InteractionResponse_VerdictSchema, rejected));
      const data = new BinaryWriter().bytes(verdict).finish();
      const value = create(InteractionResponseSchema, { id });
      const asked = $unknown?.find(({ wireType }) => wireType === WireType.LengthDelimited);
      if (asked) value.$unknown = [{ ...asked, data }];
      return { case: "response", value };
    }
  }
}
