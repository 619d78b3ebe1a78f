/** Cursor's own tools: for each, the exec that asks for it, how it is displayed, and what its reply means. */
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { GrepResult_Success, LsResult_Directory } from "../wire/gen/agent/v1/builtin_pb.ts";
import type { ExecClientMessage } from "../wire/gen/agent/v1/exec_pb.ts";
import type { ToolCallSchema } from "../wire/gen/agent/v1/interaction_pb.ts";
import type { ExecArgs, ExecReply } from "./link.ts";
import type { Outcome } from "./types.ts";

export type BuiltinKind =
  "shell" | "shellStream" | "backgroundShell" | "read" | "write" | "delete" | "grep" | "ls" | "fetch" | "unknown";

/** Shells take `command` and `workingDirectory`; file tools `path`, with `text` or `pattern`, `glob` and `outputMode`; fetch `url`. */
export type BuiltinArgs = {
  readonly [name in
    | "command"
    | "workingDirectory"
    | "path"
    | "text"
    | "pattern"
    | "glob"
    | "outputMode"
    | "url"]?: string;
};

export type Display = NonNullable<MessageInitShape<typeof ToolCallSchema>["tool"]>;
type Reply = ExecClientMessage["result"];

interface Builtin {
  readonly exec: ExecArgs;
  /** How the call is displayed: as it starts or, given an ending, as it finished. An unknown exec has no display. */
  readonly display?: (ending?: Outcome & { readonly replies: readonly Reply[] }) => Display;
}

const SHELL_TIMEOUT_MS = 30_000;
const MAX_INLINE_OUTPUT_BYTES = 40_000n;

export function builtin(kind: BuiltinKind, given: BuiltinArgs, toolCallId: string): Builtin {
  const { command = "", workingDirectory = "", path = "", text = "", pattern = "", glob, url = "" } = given;
  switch (kind) {
    case "shell":
    case "shellStream":
    case "backgroundShell": {
      const common = { command, workingDirectory, toolCallId, parsingResult: {} };
      const args = { ...common, timeoutMs: SHELL_TIMEOUT_MS, fileOutputThresholdBytes: MAX_INLINE_OUTPUT_BYTES };
      return {
        exec: kind === "backgroundShell" ? { case: kind, value: common } : { case: kind, value: args },
        display: (end) => {
          if (!end) return { case: "shell", value: { args } };
          const exitCode = exitCodeOf(end.replies);
          const output = end.file ? { outputLocation: { path: end.file } } : { stdout: end.text };
          const exit = { command, workingDirectory, exitCode, ...output };
          const result = end.refused
            ? { case: "rejected" as const, value: { command, workingDirectory, reason: end.text } }
            : { case: exitCode === 0 ? ("success" as const) : ("failure" as const), value: exit };
          return { case: "shell", value: { args, result: { result } } };
        },
      };
    }
    case "read":
      return {
        exec: { case: kind, value: { path, toolCallId } },
        display: (end) => ({
          case: "read",
          value: {
            args: { path },
            result: end && {
              result: end.refused
                ? { case: "error", value: { reason: end.text } }
                : { case: "success", value: { text: end.text } },
            },
          },
        }),
      };
    case "write":
      return {
        exec: { case: kind, value: { path, fileText: text, toolCallId } },
        display: (end) => ({
          case: "edit",
          value: {
            args: { path },
            result: end && {
              result: end.refused
                ? { case: "error", value: { target: path, reason: end.text } }
                : { case: "success", value: { path } },
            },
          },
        }),
      };
    case "delete":
      return displayedAsIs(kind, { path, toolCallId });
    case "grep":
      return displayedAsIs(kind, { pattern, path: given.path, glob, outputMode: given.outputMode, toolCallId });
    case "ls":
      return displayedAsIs(kind, { path, toolCallId });
    case "fetch":
      return displayedAsIs(kind, { url, toolCallId });
    case "unknown":
      // To a reader, an exec of no kind is the same as one whose field number it has never heard of.
      return { exec: { case: undefined } };
  }
}

/** For a tool whose display holds the exec's own arguments and result. */
function displayedAsIs<Kind extends "delete" | "grep" | "ls" | "fetch">(
  kind: Kind,
  args: Extract<ExecArgs, { case: Kind }>["value"],
): Builtin {
  return {
    exec: { case: kind, value: args } as ExecArgs,
    display: (end) => {
      const error = { result: { case: "error", value: { reason: end?.text } } };
      const result = end && (end.replies.find((reply) => reply.case === kind)?.value ?? error);
      return { case: kind, value: { args, result } } as Display;
    },
  };
}

export function outcomeOf({ results, thrown }: ExecReply, terminalsFolder: string): Outcome {
  if (thrown !== undefined) return { refused: true, text: thrown };
  if (results.length === 0) return { refused: true, text: "The client closed the exec without a result." };
  const file = results.map((reply) => outputFileOf(reply, terminalsFolder)).find(Boolean);
  if (file) return { refused: false, text: `The output is in ${file}`, file };
  const outcomes = results.map(replyOutcome);
  return { refused: outcomes.some(({ refused }) => refused), text: outcomes.map(({ text }) => text).join("") };
}

function outputFileOf({ case: kind, value }: Reply, terminalsFolder: string): string | undefined {
  if (kind === "backgroundShell" && value.result.case === "success")
    return `${terminalsFolder}/${value.result.value.shellId}.txt`;
  const exit = kind === "shell" || kind === "shellStream" ? value.result.value : undefined;
  return exit && "outputLocation" in exit ? exit.outputLocation?.path : undefined;
}

function replyOutcome(reply: Reply): Outcome {
  const output = outputOf(reply);
  if (output !== undefined) return { refused: false, text: output };
  const result = reply.value && "result" in reply.value ? reply.value.result : undefined;
  const reason = result?.value && "reason" in result.value ? result.value.reason : "";
  return { refused: true, text: reason || (result?.case ?? "unknown") };
}

/** The output in a client's reply, or `undefined` if the reply says that the work was not done. */
function outputOf({ case: kind, value }: Reply): string | undefined {
  switch (kind) {
    case "shell": {
      const { result } = value;
      if (result.case === "timeout") return "The command timed out.";
      return result.case === "success" || result.case === "failure"
        ? result.value.stdout + result.value.stderr
        : undefined;
    }
    case "shellStream": {
      const { result } = value;
      if (result.case === "rejected" || result.case === "permissionDenied") return undefined;
      return result.case === "stdout" || result.case === "stderr" ? result.value.text : "";
    }
    case "backgroundShell":
    case "write":
    case "delete":
      return value.result.case === "success" ? "" : undefined;
    case "read":
    case "fetch":
      return value.result.case === "success" ? value.result.value.content : undefined;
    case "grep":
      return value.result.case === "success" ? matchLines(value.result.value).join("\n") : undefined;
    case "ls":
      return value.result.case === "success" ? pathsUnder(value.result.value.root).join("\n") : undefined;
    default:
      return undefined;
  }
}

function exitCodeOf(replies: readonly Reply[]): number {
  for (const { case: kind, value } of replies) {
    if (kind === "shell" && value.result.case === "failure") return value.result.value.exitCode;
    if (kind === "shellStream" && value.result.case === "exit") return value.result.value.code | 0;
  }
  return 0;
}

function matchLines({ workspaces }: GrepResult_Success): string[] {
  return Object.values(workspaces).flatMap(({ content, files, count }) => [
    ...(content?.files ?? []).flatMap(({ path, lines }) =>
      lines.map((line) => `${path}:${line.number}:${line.content}`),
    ),
    ...(files?.paths ?? []),
    ...(count?.counts ?? []).map(({ path, count }) => `${path}:${count}`),
  ]);
}

function pathsUnder(directory: LsResult_Directory | undefined): string[] {
  if (!directory) return [];
  const { path, files, directories } = directory;
  return [`${path}/`, ...files.map(({ name }) => `${path}/${name}`), ...directories.flatMap(pathsUnder)];
}
