import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { CaretgateError } from "../../core/error.ts";
import type { ServerOptions } from "../options.ts";

export function metricsRoute(app: FastifyInstance, options: ServerOptions): void {
  const { metrics, store, runs } = options;
  metrics.gauge("caretgate_open_runs", "Runs that are open upstream.", () => runs.count().open);
  metrics.gauge("caretgate_parked_runs", "Open runs that wait for a tool or an approval.", () => runs.count().parked);
  const approvals = async (): Promise<number> => (await store.sessions.pendingApprovals({ kind: "approval" })).length;
  metrics.gauge("caretgate_pending_approvals", "Approvals that wait for a decision, on all nodes.", approvals);
  const operation = { summary: "Get the metrics, for Prometheus", response: z.string(), mediaType: "text/plain" };
  app.get("/metrics", { config: { operation } }, async ({ person }, reply) => {
    if (person.role !== "admin") throw new CaretgateError("forbidden", "Only an admin may read the metrics.");
    reply.type(metrics.registry.contentType);
    return metrics.registry.metrics();
  });
}
