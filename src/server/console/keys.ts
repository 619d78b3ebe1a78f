import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { periodAround } from "../../accounts/budget.ts";
import { hashKey, newKey } from "../../accounts/keys.ts";
import { NAME_RULE, VALID_NAME } from "../../accounts/person.ts";
import { CaretgateError } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { ServerOptions } from "../options.ts";
import type { AddedKey, KeyList } from "./api.ts";

/** The most that a person can make for themselves. */
const MAX_KEYS = 100;

const names = z.array(z.string().min(1).max(256)).max(500);
const amount = z.number().min(0).max(1e12);
const newNamedKey = z.strictObject({
  name: z.string().trim().toLowerCase().regex(VALID_NAME, NAME_RULE),
  models: names.optional().transform((models) => (models?.length ? models : undefined)),
  agents: names.default([]),
  requestsPerMinute: amount.int().default(0),
  dailyTokens: amount.int().optional(),
  dailyDollars: amount.optional(),
  monthlyDollars: amount.optional(),
  expiresAt: z
    .int()
    .max(8.64e15)
    .refine((time) => time > Date.now(), "must be in the future")
    .optional(),
});

/** A person's own named keys. A key never has more than its owner's allowances, so anyone may make one. */
export function keyRoutes(app: FastifyInstance, { store: { keys, ledger } }: ServerOptions): void {
  app.get("/console/api/keys", async ({ person }): Promise<KeyList> => {
    const [today, thisMonth] = await Promise.all([
      ledger.usage.ofKeys({ since: periodAround("day", Date.now()).start, owner: person.name }),
      ledger.usage.ofKeys({ since: periodAround("month", Date.now()).start, owner: person.name }),
    ]);
    const own = await keys.list(person.name);
    return { keys: own.map((key) => ({ ...key, today: today(key), thisMonth: thisMonth(key) })) };
  });

  app.post("/console/api/keys", { bodyLimit: 65_536 }, async ({ person, body }, reply): Promise<AddedKey> => {
    const given = parseBody(newNamedKey, body);
    if ((await keys.list(person.name)).length >= MAX_KEYS)
      throw new CaretgateError("conflict", `You have ${MAX_KEYS} keys, which is the most. Remove one first.`);
    const key = newKey();
    if (!(await keys.add({ ...given, owner: person.name }, hashKey(key))))
      throw new CaretgateError("conflict", `You have a key "${given.name}" already. To replace it, remove it first.`);
    reply.code(201).header("cache-control", "no-store");
    return { name: given.name, key };
  });

  app.delete<{ Params: { name: string } }>("/console/api/keys/:name", async ({ person, params: { name } }) => {
    if (!VALID_NAME.test(name) || !(await keys.remove({ owner: person.name, name })))
      throw new CaretgateError("not_found", `You have no key "${name}".`);
    return {};
  });
}
