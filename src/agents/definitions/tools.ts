// The files in tools/.
import { AsyncResource } from "node:async_hooks";
import { z } from "zod";
import { failure } from "../../core/failure.ts";
import { compileSchema } from "../../core/input/json-schema.ts";
import type { JsonObject } from "../../core/transcript.ts";
import { aFunction, checked, fields } from "../../files/mistakes.ts";
import { runUserCode } from "../../files/user-code.ts";
import type { AgentTool } from "./agent.ts";
import { text, timeout } from "./config.ts";
import type { ToolContext } from "./define.ts";

const TOOL = fields({
  description: text,
  inputSchema: z.custom<object>((value) => typeof value === "object" && value, "must be a schema.").optional(),
  needsApproval: z
    .union([z.boolean(), aFunction<(input: unknown) => unknown>()], "must be true, false or a function.")
    .optional(),
  timeoutMs: timeout.optional(),
  execute: aFunction<(input: unknown, context: ToolContext) => unknown>(),
});

interface Input {
  readonly schema: JsonObject;
  parse(args: JsonObject): Promise<unknown>;
}

/** Checks what `file` exports, and throws a line for each mistake. */
export function toolOf(name: string, exported: unknown, file: string): AgentTool {
  const config = checked(TOOL, exported, () => file);
  const { description, inputSchema = { type: "object", properties: {} }, needsApproval = false, timeoutMs } = config;
  const { schema, parse } = inputOf(inputSchema, file);
  const execute = (input: unknown, context: ToolContext): Promise<unknown> =>
    runUserCode(file, () => config.execute(input, { ...context, signal: relayed(context.signal) }));
  return {
    name,
    description,
    inputSchema: schema,
    timeoutMs,
    prepare: (args) =>
      runUserCode(file, async () => {
        const input = await parse(args);
        // A function that forgets to answer must not wave the call through.
        const needed = typeof needsApproval === "function" ? (await needsApproval(input)) !== false : needsApproval;
        return { needsApproval: needed, execute: (context) => execute(input, context) };
      }),
  };
}

/** A copy of a signal whose listeners run as part of the current work, and not of whatever aborts it. */
function relayed(signal: AbortSignal): AbortSignal {
  if (signal.aborted) return signal;
  const copy = new AbortController();
  const abort = AsyncResource.bind(() => copy.abort(signal.reason));
  signal.addEventListener("abort", abort, { once: true });
  return copy.signal;
}

function inputOf(given: object, file: string): Input {
  let input: Input;
  try {
    input = given instanceof z.core.$ZodType ? zodInput(given) : jsonInput(JSON.parse(JSON.stringify(given)));
  } catch (caught) {
    throw failure(`${file}: inputSchema: cannot be used (${String((caught as Error).message).split("\n")[0]}).`);
  }
  if (input.schema.type === "object") return input;
  throw failure(`${file}: inputSchema: must be z.object({ … }) of Zod 4, or a JSON Schema with type: "object".`);
}

function zodInput(type: z.core.$ZodType): Input {
  const { $schema: _, ...schema } = z.toJSONSchema(type, { io: "input" });
  return {
    schema: schema as JsonObject,
    async parse(args) {
      const { data, error } = await z.safeParseAsync(type, args);
      if (!error) return data;
      throw badArguments(error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || "value"}: ${message}`));
    },
  };
}

function jsonInput(schema: JsonObject): Input {
  const check = compileSchema(schema);
  return {
    schema,
    async parse(args) {
      const problem = check(args);
      if (problem) throw badArguments([problem]);
      // The tool may change its input, and the caller's is the record of what was approved.
      return structuredClone(args);
    },
  };
}

function badArguments(problems: readonly string[]): Error {
  return failure(`The arguments are not valid. ${problems.join("; ")}`);
}
