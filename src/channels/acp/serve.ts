// Serves one agent to an editor, over the Agent Client Protocol.
import { isAbsolute } from "node:path";
import { type AgentContext, agent, PROTOCOL_VERSION, RequestError, type Stream } from "@agentclientprotocol/sdk";
import { isFolder } from "../../agents/definitions/registry.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import { CaretgateError, explainWithoutLog, invalidField } from "../../core/error.ts";
import { isId, newId } from "../../core/ids.ts";
import { EditorSession, KEY_PREFIX } from "./editor-session.ts";

export interface AcpOptions {
  readonly sessions: Sessions;
  readonly agent: string;
  readonly version: string;
  /** Is told of each folder that the editor opens a session in. */
  onFolder(path: string): void;
}

const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;

/** Resolves once the editor has gone, and the turns that it started have been ended. */
export async function serveAcp(stream: Stream, options: AcpOptions): Promise<void> {
  const { sessions, agent: name, version } = options;
  const open = new Map<string, EditorSession>();

  function openSession(client: AgentContext, key: string, workspace: string, id?: string): EditorSession {
    if (!isAbsolute(workspace) || !isFolder(workspace))
      throw invalidField("cwd", "must be the absolute path of a folder");
    options.onFolder(workspace);
    const session = new EditorSession(sessions, client, { agent: name, key, workspace }, id);
    open.set(key, session);
    return session;
  }

  const connection = agent({ name: "caretgate" })
    .onRequest("initialize", () => ({
      protocolVersion: PROTOCOL_VERSION,
      agentInfo: { name: "caretgate", title: name, version },
      agentCapabilities: { loadSession: true, promptCapabilities: { image: true, embeddedContext: true } },
      authMethods: [],
    }))
    .onRequest("session/new", ({ params, client }) =>
      explained(async () => {
        const sessionId = newId(KEY_PREFIX);
        openSession(client, sessionId, params.cwd);
        return { sessionId };
      }),
    )
    .onRequest("session/load", ({ params: { sessionId: key, cwd }, client }) =>
      explained(async () => {
        const [known] = isId(key) ? await sessions.list({ agent: name, key }) : [];
        if (!known && !open.has(key)) throw RequestError.resourceNotFound(key);
        await open.get(key)?.cancel();
        await openSession(client, key, cwd, known?.id).replay();
        return {};
      }),
    )
    .onRequest("session/prompt", ({ params: { sessionId, prompt } }) =>
      explained(async () => {
        const session = open.get(sessionId);
        if (!session) throw RequestError.resourceNotFound(sessionId);
        return { stopReason: await session.prompt(prompt) };
      }),
    )
    .onNotification("session/cancel", ({ params }) => open.get(params.sessionId)?.cancel())
    .connect(stream);

  await connection.closed;
  // A turn that waited for an approval would keep the editor's folder from every other session.
  await Promise.allSettled(Array.from(open.values(), (session) => session.cancel()));
}

/** Editors show an error's message, and the library would make that "Internal error". */
function explained<T>(work: () => Promise<T>): Promise<T> {
  return work().catch((caught: unknown) => {
    if (caught instanceof RequestError) throw caught;
    const error = CaretgateError.from(caught);
    const code = error.code === "invalid_request" ? INVALID_PARAMS : INTERNAL_ERROR;
    throw new RequestError(code, explainWithoutLog(error), { code: error.code });
  });
}
