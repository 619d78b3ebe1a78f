import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Account } from "../../accounts/account.ts";
import type { Person } from "../../accounts/person.ts";
import type { Prices } from "../../accounts/prices.ts";
import { advisedFlags } from "../../core/advice.ts";
import { withTimeout } from "../../core/async/timeout.ts";
import { CaretgateError, logIfBug } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import { isFast } from "../../core/variants.ts";
import type { ServerOptions } from "../options.ts";
import type { Status } from "./api.ts";
import { accountProblem, remedyFor } from "./remedies.ts";

/** Every page waits for the status, so it waits no longer than this for Cursor's list of models. */
const CATALOG_WAIT_MS = 500;
const AUTO = "auto";

type Offer = Pick<Status, "models" | "suggestedModel">;

/** Who is signed in, and how their Cursor account is doing. */
export function statusRoutes(app: FastifyInstance, { team, store, runs, host, about }: ServerOptions): void {
  /** Why each person's models could not be listed last time. It stands while the next attempt is under way. */
  const failures = new Map<string, CaretgateError>();
  /** When each person last saved a Cursor key here. Earlier requests say nothing about that key. */
  const savedAt = new Map<string, number>();

  async function offerTo({ name }: Person): Promise<Offer | CaretgateError> {
    try {
      const offer = await offerOf(await team.accountOf({ owner: name }), runs.prices);
      failures.delete(name);
      return offer;
    } catch (caught) {
      const error = logIfBug(app.log, caught, "unexpected failure");
      failures.set(name, error);
      return error;
    }
  }

  app.get("/console/api/status", async ({ person }): Promise<Status> => {
    const isOwner = team.isOwner(person);
    const [offer, latest] = await Promise.all([
      withTimeout(CATALOG_WAIT_MS, offerTo(person), () => failures.get(person.name)),
      store.ledger.lastUpstream(person.name),
    ]);
    const last = latest && latest.at >= (savedAt.get(person.name) ?? 0) ? latest : undefined;
    const hasFailed = offer instanceof CaretgateError;
    return {
      user: { name: person.name, role: person.role, isOwner },
      ...about,
      commandFlags: isOwner ? advisedFlags() : "",
      account: {
        problem: hasFailed ? accountProblem(offer, person) : undefined,
        isWaiting: offer === undefined,
        last: last && { at: last.at + last.duration_ms, outcome: last.outcome, remedy: remedyFor(last, person) },
      },
      ...(offer && !hasFailed ? offer : { models: [], suggestedModel: person.models?.[0] ?? AUTO }),
      runs: runs.count(person.name),
      hostsAgents: host !== undefined,
      cursorKey: { canSet: !isOwner, isSet: isOwner || person.cursorKey !== undefined },
    };
  });

  app.put("/console/api/cursor-key", async ({ person, body }) => {
    await team.setCursorKey(person, parseBody(z.object({ key: z.string() }), body).key);
    failures.delete(person.name);
    savedAt.set(person.name, Date.now());
    return {};
  });
}

async function offerOf(account: Account, prices: Prices): Promise<Offer> {
  const listed = await account.catalog.list();
  const names = listed
    .map(({ id, aliases }) => (aliases.includes(AUTO) ? AUTO : id))
    .sort((a, b) => Number(b === AUTO) - Number(a === AUTO));
  return {
    models: listed.map(({ id, displayName, contextWindow }) => ({ id, displayName, contextWindow })),
    suggestedModel: (await firstUsable(names, account, prices)) ?? names[0] ?? AUTO,
  };
}

/** Under a budget in dollars, a model with no price is refused. */
async function firstUsable(
  names: readonly string[],
  { catalog, budgets }: Account,
  prices: Prices,
): Promise<string | undefined> {
  if (!budgets.some(({ unit }) => unit === "dollars")) return names[0];
  for (const name of names) {
    const choice = await catalog.choose(name);
    if (await prices.of(choice.model.id, isFast(choice))) return name;
  }
  return undefined;
}
