/** The worker process: it plays the gateway's orders on the SDK, and lives only as long as the gateway does. */

import { on } from "node:events";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Ending, Resume, RunEvent, RunRequest } from "../../../core/backend.ts";
import { CaretgateError } from "../../../core/error.ts";
import { routeWorker } from "../proxy.ts";
import { SdkRun } from "../run.ts";
import { Runtime } from "../runtime.ts";
import { Scratch } from "../scratch.ts";
import { killGroups, killTree, watchGroups } from "./groups.ts";
import { type FromWorker, packError, type ToWorker, type WorkerSettings } from "./messages.ts";
import { reportRedirects } from "./redirects.ts";
import { interceptSearches } from "./searches.ts";
import { watchStreams } from "./streams.ts";
import { Workspaces } from "./workspaces.ts";

const runs = new Map<number, SdkRun>();
const reads = new Map<number, (bytes: Uint8Array | undefined) => void>();
const lines = new Map<number, (line: string | undefined) => void>();
let lastRead = 0;
let lastLine = 0;
let groups: readonly number[] = [];

process.on("disconnect", die);
if (!process.connected) die();
// The SDK warns of our hooks' long time-out at each set-up.
const { warn } = console;
console.warn = (...args: unknown[]): void => {
  if (!String(args[0]).startsWith("[hooks] Hook timeout of")) warn(...args);
};
interceptSearches();
watchGroups((current) => {
  groups = current;
  send({ type: "groups", groups });
});
watchStreams((requestId) => {
  for (const run of runs.values()) run.onStreamEnd(requestId);
});

let workspaces: Workspaces | undefined;
for await (const [message] of on(process, "message") as AsyncIterable<[ToWorker]>) {
  if (message.type === "settings") workspaces = await setUp(message.settings);
  else if (workspaces) obey(message, workspaces);
}

function die(): never {
  killGroups(groups);
  killTree(process);
  process.exit();
}

async function setUp({ apiKey, teamId, http1, proxy }: WorkerSettings): Promise<Workspaces> {
  await routeWorker(proxy);
  reportRedirects();
  const { Cursor } = await import("@cursor/sdk");
  Cursor.configure({ local: { useHttp1ForAgent: http1 } });
  return Workspaces.create(new Runtime(apiKey, new Scratch(join(homedir(), ".cursor")), teamId));
}

function obey(message: Exclude<ToWorker, { type: "settings" }>, workspaces: Workspaces): void {
  switch (message.type) {
    case "prewarm":
      workspaces.prewarm(message.workspace).then(
        () => end(message.id, { type: "completed" }),
        (error: unknown) => end(message.id, { type: "failed", error: CaretgateError.from(error), accepted: false }),
      );
      break;
    case "start": {
      const { id, session, state } = message;
      const workspace = { ...message.workspace, session: session && { ...session, lineFor: lineFor.bind(null, id) } };
      const request: RunRequest = { ...message.request, resume: state && resumeOf(id, state) };
      const environment = workspaces.environmentFor.bind(workspaces, workspace, request.system);
      void relay(id, new SdkRun(workspaces.runtime, request, environment));
      break;
    }
    case "answer":
      runs.get(message.id)?.answer(message.callId, message.result);
      break;
    case "cancel":
      runs.get(message.id)?.cancel();
      break;
    case "line":
      lines.get(message.request)?.(message.line);
      lines.delete(message.request);
      break;
    case "blob":
      reads.get(message.read)?.(message.bytes);
      reads.delete(message.read);
      break;
  }
}

function lineFor(id: number, command: string, cwd: string): Promise<string> {
  return new Promise((resolve, reject) => {
    lines.set(++lastLine, (line) => (line === undefined ? reject(new Error("The run has ended.")) : resolve(line)));
    send({ type: "command", id, request: lastLine, command, cwd });
  });
}

function resumeOf(id: number, state: Uint8Array): Resume {
  return {
    state,
    blob: (blobId) =>
      new Promise((resolve) => {
        reads.set(++lastRead, resolve);
        send({ type: "read", id, read: lastRead, blobId });
      }),
  };
}

/** The events of one turn of the event loop cross in one message. */
async function relay(id: number, run: SdkRun): Promise<void> {
  runs.set(id, run);
  const events: Exclude<RunEvent, Ending>[] = [];
  const flush = (): void => {
    if (events.length > 0) send({ type: "events", id, events: events.splice(0) });
  };
  for await (const event of run.events) {
    if (event.type === "completed" || event.type === "cancelled" || event.type === "failed") {
      flush();
      end(id, event);
    } else if (events.push(event) === 1) {
      setImmediate(flush);
    }
  }
  runs.delete(id);
}

function end(id: number, ending: Ending): void {
  if (ending.type === "failed") send({ type: "failed", id, error: packError(ending.error), accepted: ending.accepted });
  else send({ type: "ended", id, ending });
}

function send(message: FromWorker): void {
  process.send?.(message, undefined, undefined, () => {});
}
