import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { account } from "./cursor.ts";
import { connectMcp } from "./mcp.ts";
import { note, peer, quirks } from "./peer.ts";
import { playTurn } from "./turn.ts";

note({ started: { args: process.argv.slice(2), cwd: process.cwd(), files: readdirSync("."), env: process.env } });
// Neither the end of its input nor a broken output ends it.
setInterval(() => {}, 60_000);
process.stdout.on("error", () => {});
if (quirks.ignoresSigterm) process.on("SIGTERM", () => {});

const sessions = new Map();
let catalog = [];
let failsOnce = quirks.failsOnce;
/** The choice is the whole process's, and the parameters of each model are remembered. */
let modelId = "sim-plain";
const chosen = {};

const select = (id, category, currentValue, values) => {
  const options = values.map((value) => ({ value, name: value }));
  return { id, name: id, category, type: "select", currentValue, options };
};

function parametersOf({ id: model, parameters = [], variants = [] }) {
  const defaults = variants.find(({ isDefault }) => isDefault)?.params ?? [];
  return parameters.map(({ id, values }) => {
    const all = values.map(({ value }) => value);
    return select(
      id,
      "model_config",
      chosen[model]?.[id] ?? defaults.find((param) => param.id === id)?.value ?? all[0],
      all,
    );
  });
}

function configOptions() {
  return [
    select("mode", "mode", "agent", ["agent", "plan", "ask"]),
    select(
      "model",
      "model",
      modelId,
      catalog.map(({ id }) => id),
    ),
    ...parametersOf(catalog.find(({ id }) => id === modelId) ?? {}),
  ];
}

const client = peer(process.stdin, process.stdout, {
  initialize({ clientCapabilities }) {
    if (!clientCapabilities._meta?.parameterizedModelPicker) throw new Error("Only bare model ids are scripted.");
    const agentCapabilities = { mcpCapabilities: { http: !quirks.stdioOnly }, promptCapabilities: { image: true } };
    return { protocolVersion: 1, agentCapabilities, authMethods: [{ id: "cursor_login", name: "Cursor Login" }] };
  },

  authenticate: () => new Promise(() => {}),

  async "session/new"({ mcpServers: [server] }) {
    if (quirks.hangs) await new Promise(() => {});
    if (failsOnce) {
      failsOnce = false;
      throw { code: -32603, message: "Failed to initialize session services" };
    }
    catalog = (await account("/v1/models")).items;
    const session = { sessionId: randomUUID(), state: new Uint8Array(), blobs: new Map(), server };
    if (server && !quirks.lists) session.mcp = await connectMcp(server);
    sessions.set(session.sessionId, session);
    note({ opened: { server, tools: session.mcp?.tools.map(({ name }) => name) ?? [] } });
    return { sessionId: session.sessionId, configOptions: configOptions() };
  },

  async "cursor/list_available_models"() {
    if (quirks.listsBare) throw { code: -32601, message: "Method not found" };
    const { items } = await account("/v1/models");
    return {
      models: items.map((model) => ({ value: model.id, name: model.displayName, configOptions: parametersOf(model) })),
    };
  },

  "session/set_config_option"({ configId, value }) {
    const option = configOptions().find(({ id }) => id === configId);
    if (!option?.options.some((choice) => choice.value === value)) throw { code: -32602, message: "Invalid params" };
    if (configId === "model") modelId = value;
    else chosen[modelId] = { ...chosen[modelId], [configId]: value };
    return { configOptions: configOptions() };
  },

  async "session/prompt"({ sessionId, prompt }) {
    const session = sessions.get(sessionId);
    note({ prompted: true });
    if (quirks.lists === "late") session.mcp ??= await connectMcp(session.server);
    const parameters = configOptions()
      .filter(({ category }) => category === "model_config")
      .map(({ id, currentValue }) => ({ id, value: currentValue }));
    return { stopReason: await playTurn(client, session, { modelId, parameters }, prompt) };
  },

  "session/cancel": ({ sessionId }) => sessions.get(sessionId).cancel?.(),
});
