import type { SignedIn } from "../../src/server/console/api.ts";
import { Stored } from "./stored.ts";

/** Stands in for the gateway's key, which the browser never keeps. */
export const token = new Stored(localStorage, "token");

/** The gateway's address as this browser reaches it, without a final slash. */
export const GATEWAY_URL = new URL("..", location.href).href.slice(0, -1);

export class ApiError extends Error {
  /** 0 if the gateway could not be reached. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

interface Options {
  readonly body?: object;
  readonly accept?: string;
  readonly signal?: AbortSignal;
}

/** Resolves only with a successful response. */
export async function request(method: string, path: string, { body, accept, signal }: Options = {}): Promise<Response> {
  const used = token.get();
  const headers = {
    ...(used && { authorization: `Bearer ${used}` }),
    ...(body && { "content-type": "application/json" }),
    ...(accept && { accept }),
  };
  const response = await fetch(GATEWAY_URL + path, { method, headers, body: JSON.stringify(body), signal }).catch(
    () => {
      throw new ApiError(0, "Caretgate cannot be reached. Check that it is still running.");
    },
  );
  if (response.ok) return response;
  // On other routes, a 401 may be about the Cursor key instead.
  if (response.status === 401 && path.startsWith("/console/") && token.get() === used) token.set("");
  const answer: { error?: { message?: string } } | undefined = await response.json().catch(() => undefined);
  throw new ApiError(response.status, answer?.error?.message ?? `Caretgate answered with status ${response.status}.`);
}

export async function requestJson<T>(method: string, path: string, options?: Options): Promise<T> {
  return (await request(method, path, options)).json();
}

export async function signIn(proof: { readonly ticket: string } | { readonly key: string }): Promise<void> {
  token.set((await requestJson<SignedIn>("POST", "/console/api/sign-in", { body: proof })).token);
}

/** Also forgets unsent messages, which an expired sign-in keeps. */
export async function signOut(): Promise<void> {
  await request("DELETE", "/console/api/sign-in").finally(() => {
    sessionStorage.clear();
    token.set("");
  });
}
