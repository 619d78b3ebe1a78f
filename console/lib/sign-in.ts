import type { SignedIn } from "../../src/server/console/api.ts";
import { ApiError, request, requestJson, signOutNotice, token } from "./api.ts";
import { withQuery } from "./route.ts";
import { Stored } from "./stored.ts";

const SIGN_OUT_TIMEOUT_MS = 5000;
const NOT_REVOKED =
  "You are signed out of this browser only. Caretgate could not be told, so a copy of this sign-in would work until " +
  "it expires, or until your key is changed.";

/** The address that was asked for while signed out. A link from `caretgate console` opens in a new tab, and goes there. */
export const wantedAddress = new Stored(localStorage, "address");

export async function signIn(proof: { readonly ticket: string } | { readonly key: string }): Promise<void> {
  token.set((await requestJson<SignedIn>("POST", "/console/api/sign-in", { body: proof, isAnonymous: true })).token);
  signOutNotice.set("");
  wantedAddress.set("");
}

/** Also forgets unsent messages and the address, which an expired sign-in keeps. */
export async function signOut(): Promise<void> {
  const signal = AbortSignal.timeout(SIGN_OUT_TIMEOUT_MS);
  const isRevoked = await request("DELETE", "/console/api/sign-in", { signal }).then(
    () => true,
    (error: unknown) => error instanceof ApiError && error.status === 401,
  );
  sessionStorage.clear();
  location.replace("#/");
  wantedAddress.set("");
  signOutNotice.set(isRevoked ? "" : NOT_REVOKED);
  token.set("");
}

/**
 * Takes the ticket out of the address bar, if there is one. It is either the whole hash, `#ticket=…`, or a parameter of
 * an address, `#/approvals?ticket=…`. `previous` is the hash that this tab had before.
 */
export function takeTicket(previous = ""): string | undefined {
  const [, path = "", query] = /^#(\/[^?]*)?\??(.*)/.exec(location.hash) ?? [];
  const { ticket, ...params } = Object.fromEntries(new URLSearchParams(query));
  if (ticket) location.replace(path ? withQuery(`#${path}`, params) : previous || wantedAddress.get() || "#/");
  return ticket;
}
