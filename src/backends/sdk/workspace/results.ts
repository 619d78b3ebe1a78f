import { z } from "zod";
import { type ToolResult, textPart } from "../../../core/transcript.ts";
import type { Displayed } from "./calls.ts";

interface Folder {
  readonly absPath: string;
  readonly childrenDirs: readonly Folder[];
  readonly childrenFiles: readonly { readonly name: string }[];
}

type Value<Type> = Extract<NonNullable<Extract<Displayed, { type: Type }>["result"]>, { status: "success" }>["value"];

const Failure = z.object({ message: z.string() });

export function textResult(text: string, isError: boolean): ToolResult {
  return { content: [textPart(text)], isError };
}

/** A finished call's result, for a person to read. */
export function displayedResult({ type, result }: Displayed): ToolResult {
  if (!result) return textResult("Cursor did not report the result.", true);
  if (result.status === "error") return textResult(Failure.safeParse(result.error).data?.message ?? "It failed.", true);
  if (type === "shell") {
    const { stdout, stderr, exitCode } = result.value;
    const output = stdout + stderr;
    return textResult(exitCode === 0 ? output : `${output}\nExit code ${exitCode}`.trimStart(), exitCode !== 0);
  }
  if (type === "mcp") {
    const { content, isError } = result.value;
    return textResult(content.map(({ text }) => text?.text ?? "[image]").join("\n"), isError);
  }
  if (type === "read") return textResult(result.value.content, false);
  if (type === "edit") return textResult(result.value.diffString ?? "Written.", false);
  if (type === "delete") return textResult("Deleted.", false);
  if (type === "glob") return textResult(result.value.files.join("\n"), false);
  if (type === "grep") return textResult(matches(result.value).join("\n"), false);
  if (type === "ls") return textResult(pathsUnder(result.value.directoryTreeRoot).join("\n"), false);
  return textResult(JSON.stringify(result.value), false);
}

function matches({ workspaceResults = {} }: Value<"grep">): string[] {
  return Object.values(workspaceResults).flatMap(({ type, output }) => {
    if (type === "files") return output.files;
    if (type === "count") return output.counts.map(({ file, count }) => `${file}:${count}`);
    return output.matches.map(({ file, lineNumber, line }) => `${file}:${lineNumber}:${line}`);
  });
}

function pathsUnder({ absPath, childrenDirs, childrenFiles }: Folder): string[] {
  return [`${absPath}/`, ...childrenFiles.map(({ name }) => `${absPath}/${name}`), ...childrenDirs.flatMap(pathsUnder)];
}
