import type { Principal } from "../../accounts/account.ts";
import { isId } from "../../core/ids.ts";
import type { SessionSummary } from "../../store/sessions.ts";
import type { Dispatcher } from "../execution/dispatcher.ts";
import type { Services } from "../services.ts";
import { grants } from "./access.ts";
import { noSuchSession } from "./journal.ts";

/** Someone who asks something of the host, and the parts of it that answer. */
export interface Caller extends Principal {
  readonly services: Services;
  readonly dispatcher: Dispatcher;
  /** Aborts when the host closes. */
  readonly closing: AbortSignal;
}

/** Rejects in the same way for a session that is someone else's as for one that does not exist. */
export async function ownSession(caller: Caller, id: string): Promise<SessionSummary> {
  const session = await findOwnSession(caller, id);
  if (!session) throw noSuchSession(id);
  return session;
}

export async function findOwnSession(caller: Caller, id: string): Promise<SessionSummary | undefined> {
  const { services, owner, keyName } = caller;
  const [session] = isId(id) ? await services.store.find({ id, owner }) : [];
  const { namedKey } = keyName ? await services.team.identify(caller) : {};
  return session && (!namedKey || grants(namedKey, session.agent)) ? session : undefined;
}
