// HTTP with an outside service, in both directions.
import { CaretgateError } from "../core/error.ts";
import { fetchByProxy } from "../core/proxy/http1.ts";

const TIMEOUT_MS = 20_000;

/** A service has refused a request. The message holds nothing that was sent, so it may be logged. */
export class ServiceError extends CaretgateError {
  /** The HTTP status, or the service's own word for the error. */
  readonly reason: number | string;

  constructor(service: string, reason: number | string, retryable: boolean, retryAfterSeconds?: number) {
    super("unavailable", `${service} answered ${reason}.`, { retryable, retryAfterSeconds });
    this.reason = reason;
  }
}

export function badSignature(): CaretgateError {
  return new CaretgateError("unauthenticated", "The signature is missing, wrong or too old.");
}

/** Tells a service why its event starts nothing. GitHub shows this beside each delivery. */
export function ignored(reason: string): Response {
  return Response.json({ ignored: reason });
}

/** `fetch`, by the proxy and within a time limit. */
export async function call(service: string, url: string, init: RequestInit): Promise<Response> {
  const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), init.signal ?? []].flat());
  try {
    return await fetchByProxy(url, { ...init, signal });
  } catch (caught) {
    const { name, cause } = caught as Error & { cause?: NodeJS.ErrnoException };
    throw new CaretgateError("unavailable", `${service} could not be reached (${cause?.code ?? name}).`);
  }
}

/** `Retry-After` is a number of seconds or a date. */
export function retryAfter({ headers }: Response): number | undefined {
  const value = headers.get("retry-after") ?? "";
  const seconds = /^\d+$/.test(value) ? Number(value) : (Date.parse(value) - Date.now()) / 1000;
  return seconds >= 0 ? seconds : undefined;
}

/** GitHub and Slack each send some of their JSON as the field `payload` of a form. */
export function jsonIn(body: string): string {
  return body.startsWith("payload=") ? (new URLSearchParams(body).get("payload") ?? "") : body;
}
