import { setImmediate } from "node:timers/promises";
import {
  type ClientConnection,
  client,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
  type Stream,
} from "@agentclientprotocol/sdk";
import { z } from "zod";
import type { JsonObject, ToolResult } from "../../core/transcript.ts";

/** The run that a session is serving. */
export interface Listener {
  onUpdate(update: SessionUpdate): void;
  onPermission(request: RequestPermissionRequest): RequestPermissionResponse;
  onCall(name: string, input: JsonObject, signal: AbortSignal): Promise<ToolResult>;
}

/** Cursor's own requests. Left unanswered some would block the turn, and as unknown methods a plan is accepted. */
const OUTCOMES = {
  "cursor/ask_question": { outcome: "skipped", reason: "Nobody sees this form. Ask in your reply instead." },
  "cursor/create_plan": { outcome: "rejected", reason: "Nobody sees this plan. Put it in your reply instead." },
  "cursor/update_todos": { outcome: "rejected" },
  "cursor/task": { outcome: "rejected" },
  "cursor/generate_image": { outcome: "rejected" },
} as const;

export function connect(stream: Stream, listener: () => Listener | undefined): ClientConnection {
  const app = client({ name: "caretgate" })
    .onNotification("session/update", ({ params }) => listener()?.onUpdate(params.update))
    .onRequest("session/request_permission", async ({ params }) => {
      await earlierUpdates();
      return listener()?.onPermission(params) ?? { outcome: { outcome: "cancelled" } };
    });
  for (const [method, outcome] of Object.entries(OUTCOMES)) app.onRequest(method, z.unknown(), () => ({ outcome }));
  return app.connect(stream);
}

/** The SDK handles messages concurrently, so a request or a reply can overtake the updates that came before it. */
export function earlierUpdates(): Promise<void> {
  return setImmediate();
}
