import type { JsonObject } from "../core/transcript.ts";
import { BUILTIN_TOOLS } from "../policy/acts.ts";
import type { BuiltinArgs, BuiltinKind } from "../simulator/builtins.ts";
import type { SimulatedRun } from "../simulator/index.ts";

/** What the model is given in one turn, and what it can do. */
export interface ModelTurn {
  readonly message: string;
  /** All the text that the model sees: the instructions of the agent or subagent, and the history so far. */
  readonly context: string;
  /** Calls one of the agent's tools or subagents, or a built-in tool, through its policy and approvals. */
  call(tool: string, args?: object): Promise<{ readonly output: string; readonly isError: boolean }>;
}

/** A simulated run, as a test's script sees it. */
export function turnOf(run: SimulatedRun): ModelTurn {
  return {
    message: messageIn(run.prompt.text),
    context: [...run.rules, run.shown].join("\n"),
    call: (tool, args = {}) => (BUILTIN_TOOLS.has(tool) ? callBuiltin(run, tool, args) : callOwn(run, tool, args)),
  };
}

/** A prompt that holds more than the user's message is a series of tagged blocks. */
function messageIn(prompt: string): string {
  const prefix = /^The conversation goes on .*?"(chat\d+:)"/.exec(prompt)?.[1];
  if (!prefix) return prompt;
  const block = prompt.split(`<${prefix}user>\n`).at(-1) ?? "";
  return block.slice(0, block.indexOf(`\n</${prefix}user>`));
}

async function callOwn(run: SimulatedRun, name: string, args: object): ReturnType<ModelTurn["call"]> {
  const own = run.tools.map((tool) => tool.name);
  if (!own.includes(name)) {
    const known = [...own, ...BUILTIN_TOOLS.keys()].join(", ");
    throw new Error(`The script calls "${name}", which the agent does not have. Its tools are ${known}.`);
  }
  const [result] = await run.call([{ name, args: args as JsonObject }]);
  return { output: result?.text ?? "", isError: result?.isError ?? true };
}

/** The arguments have the names that policies and events give them. */
async function callBuiltin(run: SimulatedRun, tool: string, args: object): ReturnType<ModelTurn["call"]> {
  const { content, cwd, ...rest } = args as BuiltinArgs & { content?: string; cwd?: string };
  const { text, refused } = await run.builtin(tool as BuiltinKind, { ...rest, text: content, workingDirectory: cwd });
  await run.endStep();
  return { output: text, isError: refused };
}
