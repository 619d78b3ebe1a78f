import { resolve } from "node:path";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { readTarget, shownWrite } from "../../agents/execution/target-file.ts";
import { CaretgateError } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { Auth } from "../auth.ts";
import type { ServerOptions } from "../options.ts";
import type { FileBefore, SignedIn } from "./api.ts";
import { keyRoutes } from "./keys.ts";
import { requestRoutes } from "./requests.ts";
import { statusRoutes } from "./status.ts";
import { usageRoutes } from "./usage.ts";

const MAX_DIFF_LENGTH = 1_000_000;

/** The console's data. */
export function consoleRoutes(app: FastifyInstance, options: ServerOptions, auth: Auth): void {
  const { host } = options;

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

  app.get<{ Params: { id: string } }>(
    "/console/api/approvals/:id/before",
    async ({ person, params }): Promise<FileBefore> => {
      const approval = (await host?.sessionsOf(person.name).approvals())?.find(({ id }) => id === params.id);
      if (!approval) throw new CaretgateError("not_found", `You have no approval "${params.id}".`);
      const { tool, args, canAllow } = approval;
      // Someone who may not allow the write must not be able to read the file by asking for one.
      const changesFile = canAllow && (tool === "write" || tool === "delete") && typeof args.path === "string";
      return changesFile
        ? fileAt(resolve(String(args.path)), String(args.content ?? ""))
        : { text: null, isNew: false };
    },
  );
}

async function fileAt(path: string, content: string): Promise<FileBefore> {
  const file = await readTarget(path);
  if (file.type !== "text" || file.text.length > MAX_DIFF_LENGTH) return { text: null, isNew: file.type === "absent" };
  const { before, after, keeps } = shownWrite(file, content);
  return { text: before, isNew: false, ...(after !== content && { after }), ...(keeps.length > 0 && { keeps }) };
}
