// One prompt: a run on the simulator, shown to the ACP client as Cursor's CLI is reported to show it.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fromJson, toBinary, toJson } from "@bufbuild/protobuf";
import { ValueSchema } from "@bufbuild/protobuf/wkt";
import { openRun } from "./cursor.ts";
import { note, quirks } from "./peer.ts";

const BUILTINS = {
  shell: { kind: "execute", rule: "Shell(*)", asks: true },
  shellStream: { kind: "execute", rule: "Shell(*)", asks: true },
  backgroundShell: { kind: "execute", rule: "Shell(*)", asks: true },
  read: { kind: "read", rule: "Read(**)" },
  write: { kind: "edit", rule: "Write(**)" },
  delete: { kind: "delete", asks: true },
  fetch: { kind: "fetch", asks: true },
  grep: { kind: "search" },
  ls: { kind: "search" },
};
const OPTIONS = ["allow-always", "allow-once", "reject-once"].map((id) => ({
  optionId: id,
  name: id,
  kind: id.replace("-", "_"),
}));
const QUERIES = { askQuestion: "cursor/ask_question", createPlan: "cursor/create_plan" };

export async function playTurn(client, session, model, prompt) {
  const { sessionId, mcp } = session;
  const config = JSON.parse(readFileSync(join(process.env.CURSOR_CONFIG_DIR, "cli-config.json"), "utf8"));
  const show = (sessionUpdate, rest) =>
    client.notify("session/update", { sessionId, update: { sessionUpdate, ...rest } });
  const say = (text, kind = "agent_message_chunk") => show(kind, { content: { type: "text", text } });

  let onSearched = (_result) => {};

  /** Shows a call, and does `work` if it may. The status is never `failed`. */
  async function attempt({ kind, title, rawInput, rule, asks }, work) {
    const toolCallId = `call\n${randomUUID()}`;
    show("tool_call", { toolCallId, title: "MCP: tool", kind, status: "pending", rawInput: {} });
    show("tool_call_update", { toolCallId, title, rawInput });
    let allowed = !config.permissions.deny.includes(rule);
    if (allowed && asks && config.approvalMode === "allowlist") {
      const request = { sessionId, toolCall: { toolCallId, title, kind }, options: OPTIONS };
      const { optionId } = (await client.request("session/request_permission", request)).outcome;
      note({ optionId });
      allowed = optionId?.startsWith("allow");
    }
    const result = allowed ? await work() : undefined;
    show("tool_call_update", { toolCallId, status: "completed", rawOutput: result?.rawOutput });
    return result;
  }

  async function callTool({ toolName, args: encoded }) {
    const args = Object.fromEntries(Object.entries(encoded).map(([key, value]) => [key, toJson(ValueSchema, value)]));
    const rawInput = { providerIdentifier: quirks.provider ?? mcp?.name, toolName, args };
    const shown = { kind: "other", title: `${mcp?.name}-${toolName}: ${toolName}`, rawInput, asks: true };
    const result = await attempt(shown, () => mcp?.call(toolName, args));
    if (!result) return { case: "rejected", value: { reason: "User rejected" } };
    // The agent plays the model's part in waiting, so that a script sees one call and one result.
    if (/call the same tool again/.test(result.content[0]?.text)) {
      note({ repeated: toolName });
      say("Still waiting.");
      return callTool({ toolName, args: encoded });
    }
    const content = result.content.map(({ type, text, data, mimeType }) => ({
      content: { case: type, value: type === "text" ? { text } : { mimeType, data: Buffer.from(data, "base64") } },
    }));
    return { case: "success", value: { content, isError: result.isError } };
  }

  async function execute({ id, args: { case: kind, value } }) {
    const builtin = BUILTINS[kind];
    const done = { case: "success", value: {} };
    let result = kind === "mcpState" ? done : undefined;
    if (kind === "mcp") result = await callTool(value);
    else if (builtin) result = await attempt({ ...builtin, title: kind }, () => done);
    if (!result) return run.send("execControl", { control: { case: "throw", value: { id, error: "Rejected" } } });
    run.send("exec", { id, result: { case: kind, value: { result } } });
    run.send("execControl", { control: { case: "streamClose", value: { id } } });
  }

  async function search(id, { searchTerm }) {
    const shown = { kind: "search", title: `Web Search: "${searchTerm}"`, asks: true };
    const answer = (result) => run.send("response", { id, answer: { case: "webSearch", value: { result } } });
    const work = () => {
      answer({ case: "approved", value: {} });
      return new Promise((resolve) => {
        onSearched = resolve;
      });
    };
    if (!(await attempt(shown, work))) answer({ case: "rejected", value: { reason: "User rejected" } });
  }

  async function ask({ id, query }) {
    if (query.case === "webSearch") return search(id, query.value.args);
    const method = QUERIES[query.case];
    if (method) note({ method, reply: await client.request(method, { toolCallId: "query" }) });
    run.send("response", { id });
  }

  const text = prompt.flatMap((block) => block.text ?? []).join("");
  if (text.trimStart().startsWith("/")) {
    say(`Ran the command ${text}`);
    return "end_turn";
  }
  const images = prompt.flatMap(({ data, mimeType }) => (data ? { mimeType, data: Buffer.from(data, "base64") } : []));
  const tools = (mcp?.tools ?? []).map(({ name, description, inputSchema }) => ({
    name: `${mcp.name}-${name}`,
    providerIdentifier: mcp.name,
    toolName: name,
    description,
    inputSchema: toBinary(ValueSchema, fromJson(ValueSchema, inputSchema)),
  }));
  const run = await openRun();
  const userMessage = { text, selectedContext: { images } };
  run.send("runRequest", {
    conversationState: session.state,
    conversationId: sessionId,
    action: { action: { case: "send", value: { userMessage, requestContext: {} } } },
    requestedModel: model,
    mcpTools: { tools },
  });
  let cancelled = false;
  let ended = false;
  session.cancel = () => {
    cancelled = true;
    run.close();
  };
  try {
    for await (const { case: kind, value } of run.messages()) {
      if (kind === "checkpoint") session.state = value;
      else if (kind === "exec") execute(value);
      else if (kind === "query") ask(value);
      else if (kind === "kv") {
        const { case: operation, value: blob } = value.args;
        const name = Buffer.from(blob.blobId).toString("hex");
        if (operation === "setBlob") session.blobs.set(name, blob.blobData);
        run.send("kv", { id: value.id, result: { case: operation, value: { blobData: session.blobs.get(name) } } });
      } else if (value.update?.case === "textDelta") say(value.update.value.text);
      else if (value.update?.case === "thinkingDelta") say(value.update.value.text, "agent_thought_chunk");
      else if (value.update?.case === "tokenDelta") show("plan", { entries: [] });
      else if (value.update?.case === "turnEnded") ended = true;
      else if (value.update?.case === "toolCallCompleted" && value.update.value.toolCall.tool.case === "webSearch") {
        const { references, reason } = value.update.value.toolCall.tool.value.result.result.value;
        onSearched({ rawOutput: references ? { referenceCount: references.length } : { error: reason } });
        // The end of the call is shown before the text that follows it.
        await new Promise(setImmediate);
      }
    }
    if (!ended) throw new Error("RetriableError: Connection closed");
  } catch (error) {
    if (!cancelled) say(`\n\nError: ${error.message}`);
  }
  run.close();
  return cancelled ? "cancelled" : "end_turn";
}
