/** The routes that are plain HTTP. */
import { json } from "node:stream/consumers";
import { z } from "zod";
import type { Account } from "./account.ts";
import type { CatalogModel } from "./catalog.ts";
import type { AccountFault } from "./faults.ts";
import { type Request, type Response, respond } from "./listener.ts";

const Poll = z.object({ uuid: z.string(), verifier: z.string() });
const PLAN_REQUIRED = { error: { code: "plan_required", message: "This is not available for free users." } };

interface Served {
  readonly account: Account;
  readonly models: readonly CatalogModel[];
  readonly fault: AccountFault | undefined;
}

export async function serveRest(
  request: Request,
  response: Response,
  { account, models, fault }: Served,
): Promise<void> {
  const url = URL.parse(request.url ?? "", "http://simulator");
  const sendJson = (status: number, body: object): void =>
    respond(response, status, "application/json", JSON.stringify(body));
  const sendToKeyHolder = (body: object): void => {
    if (account.hasKey(request.headers.authorization)) sendJson(200, body);
    else sendJson(401, { code: "unauthenticated", message: "Invalid User API Key" });
  };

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
