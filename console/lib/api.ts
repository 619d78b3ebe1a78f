import { Stored } from "./stored.ts";

/** Stands in for the gateway's key, which the browser never keeps. */
export const token = new Stored(localStorage, "token");

/** What the sign-in page has to say about how the last sign-in ended. */
export const signOutNotice = new Stored(localStorage, "notice");

const ENDED = "Your sign-in has ended. It expired, was signed out, or was made with a key that has since changed.";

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
  /** Sends no token, so a refusal says nothing about the present sign-in. */
  readonly isAnonymous?: boolean;
}

/** Resolves only with a successful response. */
export async function request(
  method: string,
  path: string,
  { body, accept, signal, isAnonymous }: Options = {},
): Promise<Response> {
  const used = isAnonymous ? "" : token.get();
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
  if (response.status === 401 && path.startsWith("/console/") && used && token.get() === used) {
    signOutNotice.set(ENDED);
    token.set("");
  }
  const answer: { error?: { message?: string } } | undefined = await response.json().catch(() => undefined);
  throw new ApiError(response.status, answer?.error?.message ?? `Caretgate answered with status ${response.status}.`);
}

export async function requestJson<T>(method: string, path: string, options?: Options): Promise<T> {
  return (await request(method, path, options)).json();
}
