import { withTimeout } from "../../core/async/timeout.ts";
import type { Backend, Workspace } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import { proxyVariables } from "../../core/proxy/variables.ts";
import { isCursor } from "../cursor/address.ts";
import { toBill } from "../cursor/bill.ts";
import { toModel, withAuto } from "../cursor/catalog.ts";
import { cursorError } from "../cursor/errors.ts";
import { inParts } from "../cursor/parts.ts";
import { readFailure } from "./failure.ts";
import { routeSdk } from "./proxy.ts";
import { SdkRun } from "./run.ts";
import { agentIdOf, Runtime } from "./runtime.ts";
import { Scratch } from "./scratch.ts";
import { onVirtualTree } from "./tree.ts";
import { toUsage } from "./updates.ts";
import { Worker } from "./workspace/worker.ts";

interface SdkBackendOptions {
  readonly apiKey: string;
  readonly teamId?: number | undefined;
  readonly dataDir: string;
  readonly http1: boolean;
}

// The SDK's set-up requests take no signal and have no deadline, so we can only stop waiting for them.
const CLOSE_MS = 2000;
const REQUEST_MS = 30_000;

/** The SDK reads `CURSOR_BACKEND_URL` once, when this first imports it. */
export async function createSdkBackend({ apiKey, teamId, dataDir, http1 }: SdkBackendOptions): Promise<Backend> {
  await routeSdk(isCursor);
  const { Agent, Cursor } = await import("@cursor/sdk");
  Cursor.configure({ local: { useHttp1ForAgent: http1 } });
  const runtime = new Runtime(apiKey, await Scratch.create(dataDir), teamId);
  const runs = new Set<SdkRun>();
  // The SDK decides once for a process whether its sandbox works, and says no if it first ran a command without it.
  const workers = new Map<Workspace["sandbox"], Worker>();
  const workerFor = ({ sandbox }: Workspace): Worker => {
    const known = workers.get(sandbox);
    if (known?.alive) return known;
    const worker = new Worker(runtime.scratch, { apiKey, teamId, http1, proxy: proxyVariables() });
    workers.set(sandbox, worker);
    return worker;
  };

  return {
    name: "sdk",
    gatesBuiltins: true,

    warmUp: () =>
      runtime.platform().then(
        ({ warm }) => warm,
        () => {},
      ),

    async models() {
      const items = await withTimeout(REQUEST_MS, Cursor.models.list({ apiKey, teamId }), () => []).catch(
        (error: unknown) => {
          throw cursorError(readFailure(error), apiKey);
        },
      );
      if (!items?.length) throw new CaretgateError("unavailable", "Cursor did not send its list of models.");
      return withAuto(items.map(toModel));
    },

    async billedRuns(conversationId) {
      const asking = Agent.getUsage(agentIdOf(conversationId), { apiKey, teamId });
      const answer = await withTimeout(REQUEST_MS, asking, () => undefined).catch((error: unknown) => {
        const failure = readFailure(error);
        throw failure.status === 403 ? new CaretgateError("forbidden", failure.message) : cursorError(failure, apiKey);
      });
      if (!answer) throw new CaretgateError("timeout", "Cursor did not say what a conversation cost.");
      return answer.runs.map(({ runId, usage, cost }) => ({ id: runId, usage: toUsage(usage), bill: toBill(cost) }));
    },

    inParts,

    start(request) {
      if (request.workspace) return workerFor(request.workspace).start(request, request.workspace);
      const run = new SdkRun(runtime, request, (link) => onVirtualTree(runtime, request, link));
      runs.add(run);
      void run.released.then(() => runs.delete(run));
      return run;
    },

    prewarm: (workspace) => workerFor(workspace).prewarm(workspace),

    async close() {
      const stopped = Promise.all(Array.from(workers.values(), (worker) => worker.stop()));
      for (const run of runs) run.cancel();
      const released = Promise.all(Array.from(runs, (run) => run.released));
      await withTimeout(
        CLOSE_MS,
        released.then(() => runtime.close()),
        () => {},
      );
      await stopped;
      await runtime.scratch.remove();
    },
  };
}
