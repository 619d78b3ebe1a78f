// Slack's Web API.
import { call, retryAfter, ServiceError } from "../http.ts";

/** Calls a method, and gives its answer if that is `ok`. */
export type SlackApi = <T>(method: string, args: object, signal?: AbortSignal) => Promise<T>;

/** Errors that pass, or that whoever runs the app can put right. With any other, the same call would fail again. */
const PASSING =
  /^(rate_?limited|service_unavailable|(internal|fatal)_error|request_timeout|(invalid|not)_auth(ed)?|token_(expired|revoked)|missing_scope|not_in_channel)$/;

export function slackApi(apiUrl: string, token: string): SlackApi {
  return async <T>(method: string, args: object, signal?: AbortSignal) => {
    // Every method takes a form, and only some take JSON.
    const form = Object.entries(args).flatMap(([name, value]): [string, string][] =>
      value === undefined ? [] : [[name, typeof value === "string" ? value : JSON.stringify(value)]],
    );
    const response = await call("Slack", `${apiUrl}/${method}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: new URLSearchParams(form),
      signal,
    });
    if (!response.ok) {
      await response.body?.cancel();
      throw new ServiceError("Slack", response.status, true, retryAfter(response));
    }
    const answer = (await response.json()) as T & { ok: boolean; error: string };
    if (!answer.ok) throw new ServiceError("Slack", answer.error, PASSING.test(answer.error), retryAfter(response));
    return answer;
  };
}
