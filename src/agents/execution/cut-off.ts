// What becomes of a built-in call that is allowed after its run has gone. Cursor's tools went with the run, so Caretgate
// does the work itself where it can, and otherwise asks the model for the same call again.
import { mkdir, unlink, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { NOT_RUN } from "../../core/call-outcome.ts";
import { type Message, textOf, textPart } from "../../core/transcript.ts";
import { isInside, locate } from "../../policy/paths.ts";
import type { ToolUse } from "../../policy/policy.ts";
import type { Agent } from "../definitions/agent.ts";
import { shellOf } from "../sessions/shell.ts";
import type { TurnContext } from "./context.ts";
import type { ToolOutput } from "./run-tool.ts";
import { bytesToWrite, readTarget } from "./target-file.ts";

/** How much of the end of each of a command's two outputs the model is given. */
const MAX_OUTPUT_BYTES = 40_000;

type Work = (signal: AbortSignal) => Promise<ToolOutput>;

/** The work that does what Cursor's tool would have, if Caretgate can do that. */
export async function standInFor(
  { services, turn }: TurnContext,
  agent: Agent,
  use: ToolUse,
): Promise<Work | undefined> {
  if (use.tool !== "shell") return fileWork(use, turn.session.workspace);
  // The command was approved for Cursor's own sandbox, which only its SDK can start.
  if (agent.sandbox === true) return undefined;
  return async (signal) => {
    const options = { signal, maxBytes: MAX_OUTPUT_BYTES, asAgentIn: String(use.args.cwd) };
    const shell = shellOf(services, agent, turn.session);
    const { exitCode, stdout, stderr, isTruncated } = await shell.run(String(use.args.command), options);
    const parts = [
      isTruncated && "[The start of the output is left out]",
      stdout + stderr,
      exitCode && `Exit code ${exitCode}`,
    ];
    return { output: parts.filter(Boolean).join("\n"), isError: exitCode !== 0 };
  };
}

/**
 * The message that asks for the calls that have not run, if a history ends with any. It is the user's, because a
 * history that ends with results tells the model not to repeat their calls.
 */
export function callAgain(messages: readonly Message[]): readonly Message[] {
  const results = messages.slice(messages.findLastIndex(({ role }) => role !== "tool") + 1);
  if (!results.some((result) => result.role === "tool" && textOf(result.content) === NOT_RUN)) return [];
  const text = "Make exactly the same call again for each of the last results that says it has not run. Then go on.";
  return [{ role: "user", content: [textPart(text)] }];
}

/** Outside the workspace, Cursor's tools have refusals of their own, which must not be bypassed. */
async function fileWork({ tool, args }: ToolUse, workspace: string): Promise<Work | undefined> {
  if (tool !== "write" && tool !== "delete") return undefined;
  const path = String(args.path);
  if (![path, ...locate(path, workspace).real].every((place) => isInside(place, workspace))) return undefined;
  const file = await readTarget(path);
  if (tool === "delete")
    return file.type === "opaque" ? undefined : () => unlink(path).then(() => ({ output: "Deleted.", isError: false }));
  const bytes = bytesToWrite(file, String(args.content));
  if (!bytes) return undefined;
  return async () => {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, bytes);
    return { output: "Written.", isError: false };
  };
}
