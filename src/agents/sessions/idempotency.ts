// Makes a repeated request give the turn that the first one began.
import { digestOf } from "../../core/digest.ts";
import { CaretgateError } from "../../core/error.ts";
import { AlreadyClaimed, type Claim } from "../../store/idempotency.ts";
import type { Caller } from "./caller.ts";
import type { StartedTurn } from "./requests.ts";

/** `scope` is whom the key belongs to. Requests that differ only in the order of their fields are the same. */
export function claimOf(key: string | undefined, scope: readonly string[], request: object): Claim | undefined {
  if (key === undefined) return undefined;
  return { digest: digestOf(JSON.stringify([...scope, key])), request: digestOf(JSON.stringify(request, sorted)) };
}

/** Begins a turn, unless a request with this claim has. `begin` makes the claim, in the transaction of its turn. */
export async function once(
  { services }: Caller,
  claim: Claim | undefined,
  begin: () => Promise<StartedTurn>,
): Promise<StartedTurn> {
  for (;;) {
    const first = claim && (await services.store.idempotencyKeys.find(claim));
    if (first && first.request !== claim.request) {
      const message = "That idempotency key has been used for a different request. Each new message needs a new key.";
      throw new CaretgateError("conflict", message, { field: "idempotencyKey" });
    }
    if (first) return { id: first.session_id, turnId: first.turn_id };
    try {
      return await begin();
    } catch (caught) {
      if (!(caught instanceof AlreadyClaimed)) throw caught;
    }
  }
}

function sorted(_: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)));
}
