import { resolve } from "node:path";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { readTarget, shownWrite } from "../../agents/execution/target-file.ts";
import { advisedFlags } from "../../core/advice.ts";
import { CaretgateError, type ErrorCode, logIfBug } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { LedgerEntry } from "../../core/ledger.ts";
import type { RebuildReason } from "../../runs/continuation.ts";
import type { Auth } from "../auth.ts";
import type { ServerOptions } from "../options.ts";
import type { FileBefore, RequestList, RequestRow, SignedIn, Status, UsageReport } from "./api.ts";
import { csvOf } from "./csv.ts";
import { EXPLANATIONS, remedyFor } from "./wording.ts";

const MAX_DIFF_LENGTH = 1_000_000;

const word = z
  .string()
  .regex(/^[^\0]{0,256}$/)
  .optional();
const requestFilter = z.object({
  model: word,
  way: word,
  outcome: word,
  client: word,
  conversation: word,
  before: z
    .string()
    .regex(/^\d{1,15}(\.[\w-]+)?$/)
    .optional(),
  limit: z.coerce.number().int().min(1).max(1000).default(100),
});

/** The console's data. Each person sees only their own. */
export function consoleRoutes(app: FastifyInstance, options: ServerOptions, auth: Auth): void {
  const { team, store, host, about } = options;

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

  app.get("/console/api/status", async ({ person, log }): Promise<Status> => {
    const models = await team
      .accountOf({ owner: person.name })
      .then(({ catalog }) => catalog.list())
      .catch((caught: unknown) => logIfBug(log, caught, "unexpected failure"));
    const hasFailed = models instanceof CaretgateError;
    return {
      user: { name: person.name, role: person.role },
      ...about,
      commandFlags: team.isOwner(person) ? advisedFlags() : "",
      account: { problem: hasFailed ? models.message : undefined },
      models: hasFailed ? [] : models.map(({ id, displayName, contextWindow }) => ({ id, displayName, contextWindow })),
      runs: options.runs.count(person.name),
      hostsAgents: host !== undefined,
      cursorKey: { canSet: !team.isOwner(person), isSet: team.isOwner(person) || person.cursorKey !== undefined },
    };
  });

  app.put("/console/api/cursor-key", async ({ person, body }) => {
    await team.setCursorKey(person, parseBody(z.object({ key: z.string() }), body).key);
    return {};
  });

  app.get("/console/api/usage", async ({ person, query }): Promise<UsageReport> => {
    const { since } = parseBody(z.object({ since: z.coerce.number().int().min(0).default(0) }), query);
    return { days: await store.ledger.usage.by(["day", "model"], { since, owner: person.name }) };
  });

  app.get("/console/api/requests", async (request): Promise<RequestList> => {
    const { filter, limit, before } = selectionOf(request);
    return { requests: (await store.ledger.latest(filter, limit, before)).map(explain) };
  });

  app.get("/console/api/requests.csv", (request, reply) => {
    const { filter, before } = selectionOf(request);
    return reply
      .type("text/csv; charset=utf-8")
      .header("content-disposition", 'attachment; filename="caretgate-requests.csv"')
      .send(csvOf(store.ledger.pages(filter, before)));
  });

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

interface Selection {
  readonly filter: Partial<LedgerEntry>;
  readonly limit: number;
  readonly before: Pick<LedgerEntry, "at" | "id"> | undefined;
}

function selectionOf({ person, query }: FastifyRequest): Selection {
  const { before, limit, ...fields } = parseBody(requestFilter, query);
  const [at, id = ""] = before?.split(".") ?? [];
  const filter = Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
  return { filter: { ...filter, owner: person.name }, limit, before: at ? { at: Number(at), id } : undefined };
}

function explain({ owner: _, ...entry }: LedgerEntry): RequestRow {
  return {
    ...entry,
    explanation: EXPLANATIONS[entry.reason as RebuildReason],
    remedy: remedyFor(entry.outcome as ErrorCode),
  };
}

async function fileAt(path: string, content: string): Promise<FileBefore> {
  const file = await readTarget(path);
  if (file.type !== "text" || file.text.length > MAX_DIFF_LENGTH) return { text: null, isNew: file.type === "absent" };
  const { before, after, keeps } = shownWrite(file, content);
  return { text: before, isNew: false, ...(after !== content && { after }), ...(keeps.length > 0 && { keeps }) };
}
