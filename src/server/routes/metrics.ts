import type { FastifyInstance } from "fastify";
import { CaretgateError } from "../../core/error.ts";
import type { ServerOptions } from "../options.ts";

export function metricsRoute(app: FastifyInstance, options: ServerOptions): void {
  const { metrics, store } = options;
  metrics.gauge("caretgate_open_runs", "Runs that are open upstream.", () => countRuns(options).open);
  metrics.gauge(
    "caretgate_parked_runs",
    "Open runs that wait for a tool or an approval.",
    () => countRuns(options).parked,
  );
  const approvals = async (): Promise<number> => (await store.sessions.pendingApprovals({})).length;
  metrics.gauge("caretgate_pending_approvals", "Approvals that wait for a decision, on all nodes.", approvals);
  app.get("/metrics", async ({ person }, reply) => {
    if (person.role !== "admin") throw new CaretgateError("forbidden", "Only an admin may read the metrics.");
    reply.type(metrics.registry.contentType);
    return metrics.registry.metrics();
  });
}

/** Counts this node's runs, those of the gateway and of hosted agents together. */
export function countRuns({ gateway, host }: ServerOptions, owner?: string): { open: number; parked: number } {
  const [own, hosted = { open: 0, parked: 0 }] = [gateway.countRuns(owner), host?.countRuns(owner)];
  return { open: own.open + hosted.open, parked: own.parked + hosted.parked };
}
