import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { parseBody } from "../../core/input/parse.ts";
import type { Auth } from "../auth.ts";
import type { ServerOptions } from "../options.ts";
import type { SignedIn } from "./api.ts";
import { approvalRoutes } from "./approvals.ts";
import { keyRoutes } from "./keys.ts";
import { requestRoutes } from "./requests.ts";
import { statusRoutes } from "./status.ts";
import { usageRoutes } from "./usage.ts";

/** The console's data. */
export function consoleRoutes(app: FastifyInstance, options: ServerOptions, auth: Auth): void {
  app.post("/console/api/tickets", async ({ keyHash }) => ({ ticket: await auth.issue("ticket", keyHash) }));

  app.post(
    "/console/api/sign-in",
    { config: { isPublic: true }, bodyLimit: 4096 },
    async (request): Promise<SignedIn> => {
      const given = parseBody(z.object({ ticket: z.string().optional(), key: z.string().default("") }), request.body);
      return { token: await auth.signIn(given, request) };
    },
  );

  app.delete("/console/api/sign-in", async (request) => {
    await auth.signOut(request);
    return {};
  });

  statusRoutes(app, options);
  usageRoutes(app, options);
  requestRoutes(app, options);
  keyRoutes(app, options);
  approvalRoutes(app, options);
}
