/** Cursor's built-in calls, as its hooks and its display updates describe them, in the terms that policies match. */
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Json, JsonObject, ToolCall } from "../../../core/transcript.ts";
import type { ToolUpdate } from "../environment.ts";
import type { HookPayload } from "./hooks.ts";

export type Action = Omit<ToolCall, "id">;
export type Displayed = ToolUpdate["toolCall"];

/** Where relative paths and `~` lead. */
export interface Base {
  readonly root: string;
  readonly home: string;
}

/** The MCP server under which the SDK offers a request's own tools. */
export const OWN_SERVER = "custom-user-tools";

/** The built-in action that a hook asks about, or `undefined` for one of the request's own tools. */
export function hookedAction(payload: HookPayload, base: Base): Action | undefined {
  const { tool_name: name, tool_input: input } = payload;
  if (payload.hook_event_name === "beforeMCPExecution") return mcpAction(payload.mcp_server_name, name, input);
  const tool = name === "List" ? "ls" : name.charAt(0).toLowerCase() + name.slice(1);
  return action(tool, input, { path: input.file_path, cwd: input.cwd }, base);
}

/** The built-in action that a display update shows, or `undefined` for one of the request's own tools. */
export function displayedAction(call: Displayed, base: Base): Action | undefined {
  const args = call.args as JsonObject;
  if (call.type !== "mcp") return action(call.type, args, { path: args.path, cwd: args.workingDirectory }, base);
  return mcpAction(call.args.providerIdentifier, call.args.toolName ?? "", (call.args.args ?? {}) as JsonObject);
}

/**
 * The arguments that make the SDK act on the very path that was judged. Left to itself, it would start a shell
 * wherever the last one ended, and its hook does not say where that is.
 */
export function pinned({ name, input }: Action): Record<string, string> | undefined {
  if (name === "shell") return { cwd: text(input.cwd) };
  return ["read", "write", "delete", "grep", "ls"].includes(name) ? { file_path: text(input.path) } : undefined;
}

function mcpAction(server: string | undefined, tool: string, input: JsonObject): Action | undefined {
  return server === OWN_SERVER ? undefined : { name: `mcp:${tool}`, input };
}

function action(name: string, args: JsonObject, where: { path?: Json; cwd?: Json }, base: Base): Action {
  const path = (): string => absolute(text(where.path), base);
  switch (name) {
    case "shell":
      return { name, input: { command: text(args.command), cwd: absolute(text(where.cwd), base) } };
    case "read":
    case "edit":
    case "delete":
    case "ls":
      return { name, input: { path: path() } };
    case "write":
      return { name, input: { path: path(), content: text(args.content) } };
    case "grep":
      return { name, input: { pattern: text(args.pattern), path: path(), ...(args.glob ? { glob: args.glob } : {}) } };
    case "fetch":
      return { name, input: { url: text(args.url) } };
    default:
      return { name, input: args };
  }
}

/** Resolves a path as the SDK does, which also accepts a `file:` URL and a leading `~`. */
function absolute(path: string, { root, home }: Base): string {
  return resolve(
    root,
    withoutScheme(path).replace(/^~(?=$|[/\\])/, () => home),
  );
}

function withoutScheme(path: string): string {
  try {
    return path.startsWith("file://") ? fileURLToPath(path) : path;
  } catch {
    return path;
  }
}

function text(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}
