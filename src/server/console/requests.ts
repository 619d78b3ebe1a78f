import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { parseBody } from "../../core/input/parse.ts";
import type { LedgerEntry } from "../../core/ledger.ts";
import type { EntryFilter } from "../../store/ledger.ts";
import type { ServerOptions } from "../options.ts";
import type { FilterValues, RequestList } from "./api.ts";
import { budgetsFor } from "./budgets.ts";
import { csvOf } from "./csv.ts";
import { explanationOf } from "./rebuilds.ts";
import { remedyFor } from "./remedies.ts";

const A_TIME = "must be a time, in milliseconds since 1970";
const A_LIMIT = "must be a whole number from 1 to 1,000";

const word = z
  .string("must be given once")
  .regex(/^[^\0]{0,256}$/, "must be text of up to 256 characters")
  .optional();
const time = z.coerce.number(A_TIME).int(A_TIME).optional();
const requestQuery = z.object({
  model: word,
  way: word,
  outcome: word,
  client: word,
  key: word,
  agent: word,
  conversation: word,
  since: time,
  until: time,
  before: word.refine(
    (given) => given === undefined || /^\d{1,15}(\.[\w-]+)?$/.test(given),
    "must be the time and id of a request, with a dot between them",
  ),
  limit: z.coerce.number(A_LIMIT).int(A_LIMIT).min(1, A_LIMIT).max(1000, A_LIMIT).default(100),
});

interface Selection {
  readonly filter: EntryFilter;
  readonly limit: number;
  readonly before: Pick<LedgerEntry, "at" | "id"> | undefined;
}

/** The ledger's entries. Each person sees only their own. */
export function requestRoutes(app: FastifyInstance, options: ServerOptions): void {
  const { ledger } = options.store;

  app.get("/console/api/requests", async (request): Promise<RequestList> => {
    const { filter, limit, before } = selectionOf(request);
    const entries = await ledger.latest(filter, limit, before);
    const budgets = entries.some(({ outcome }) => outcome === "breaker")
      ? await budgetsFor(request.person, options)
      : [];
    return {
      requests: entries.map((entry) => {
        const { owner: _, ...fields } = entry;
        return {
          ...fields,
          explanation: explanationOf(entry.reason),
          remedy: remedyFor(entry, request.person, budgets),
        };
      }),
    };
  });

  app.get("/console/api/requests/values", ({ person }): Promise<FilterValues> => ledger.valuesOf(person.name));

  app.get("/console/api/requests.csv", (request, reply) => {
    const { filter, before } = selectionOf(request);
    return reply
      .type("text/csv; charset=utf-8")
      .header("content-disposition", 'attachment; filename="caretgate-requests.csv"')
      .send(csvOf(ledger.pages(filter, before)));
  });
}

/** `outcome=failed` is any error, and `way=none` is a request for which no run started. */
function selectionOf({ person, query }: FastifyRequest): Selection {
  const { before, limit, key, ...fields } = parseBody(requestQuery, query);
  const [at, id = ""] = before?.split(".") ?? [];
  const hasFailed = fields.outcome === "failed";
  const given = Object.entries({ ...fields, key_name: key, outcome: !hasFailed && fields.outcome });
  const filter = {
    ...Object.fromEntries(given.filter(([, value]) => value)),
    ...(fields.way === "none" && { way: null }),
    hasFailed,
    owner: person.name,
  };
  return { filter, limit, before: at ? { at: Number(at), id } : undefined };
}
