/** The routes that are plain HTTP. */
import { json } from "node:stream/consumers";
import { z } from "zod";
import { addUsage, NO_USAGE, type Usage } from "../core/usage.ts";
import type { Account } from "./account.ts";
import type { CatalogModel } from "./catalog.ts";
import type { AccountFault } from "./faults.ts";
import { type Request, type Response, respond } from "./listener.ts";
import type { SimulatedRun } from "./run.ts";

const Poll = z.object({ uuid: z.string(), verifier: z.string() });
const PLAN_REQUIRED = { error: { code: "plan_required", message: "This is not available for free users." } };
const NO_USAGE_API = { error: { code: "feature_unavailable", message: "Usage is not available for this account." } };

interface Served {
  readonly account: Account;
  readonly models: readonly CatalogModel[];
  readonly fault: AccountFault | undefined;
  /** Absent if the account may not ask for usage. */
  readonly billed: readonly SimulatedRun[] | undefined;
}

export async function serveRest(
  request: Request,
  response: Response,
  { account, models, fault, billed }: Served,
): Promise<void> {
  const url = URL.parse(request.url ?? "", "http://simulator");
  const sendJson = (status: number, body: object): void =>
    respond(response, status, "application/json", JSON.stringify(body));
  const sendToKeyHolder = (body: object): void => {
    if (account.hasKey(request.headers.authorization)) sendJson(200, body);
    else sendJson(401, { code: "unauthenticated", message: "Invalid User API Key" });
  };

  const agentId = /^\/v1\/agents\/([^/]+)\/usage$/.exec(url?.pathname ?? "")?.[1];
  if (agentId) return billed ? sendToKeyHolder(usageOf(billed, agentId)) : sendJson(403, NO_USAGE_API);

  switch (`${request.method} ${url?.pathname}`) {
    case "POST /auth/exchange_user_api_key":
      return sendToKeyHolder(account.issueTokens(request.headers.authorization));
    case "GET /v1/models":
      // Cursor's CLI does not depend on the public API for its models, though the scripted one reads them here.
      if (fault === "freePlan" && request.headers["x-cursor-client-type"] !== "cli")
        return sendJson(403, PLAN_REQUIRED);
      return sendToKeyHolder({ items: models });
    case "GET /v1/me":
      return sendToKeyHolder({ apiKeyName: "Simulated key", userEmail: account.email, createdAt: new Date(0) });
    case "POST /aiserver.v1.AnalyticsService/TrackEvents":
      // The SDK keeps the events that are refused, and would grow with every run.
      return respond(response, 200, "application/proto", "");
    case "GET /loginDeepControl":
      account.approveSignIn(url?.searchParams.get("uuid") ?? "", url?.searchParams.get("challenge") ?? "");
      return respond(response, 200, "text/plain", "You are signed in to the simulator.");
    case "POST /auth/poll": {
      const poll = Poll.safeParse(await json(request).catch(() => undefined));
      const tokens = poll.success && account.completeSignIn(poll.data.uuid, poll.data.verifier);
      if (tokens) return sendJson(200, tokens);
    }
  }
  // The SDK takes these exact words to mean that a sign-in is still pending.
  respond(response, 404, "text/plain", "Not found");
}

function usageOf(all: readonly SimulatedRun[], agentId: string): object {
  const runs = all.filter(({ conversationId }) => conversationId === agentId);
  return {
    totalUsage: asJson(runs.reduce((sum, { total }) => addUsage(sum, total), NO_USAGE)),
    runs: runs.map((run) => ({ id: `usage-${all.indexOf(run)}`, usage: asJson(run.total), cost: run.cost })),
  };
}

function asJson({ input, output, cacheRead, cacheWrite }: Usage): object {
  const cache = { cacheReadTokens: cacheRead, cacheWriteTokens: cacheWrite };
  return { inputTokens: input, outputTokens: output, ...cache, totalTokens: input + output };
}
