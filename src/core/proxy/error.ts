import { CaretgateError } from "../error.ts";

const WORDING = /The proxy ((?:\S+ )?in (?:https?_proxy|HTTPS?_PROXY) .+?)\.*$/;
/** The problems that may pass by themselves. */
const PASSING = /cannot be reached|HTTP (408|429|5\d\d)/;

/** A proxy's variable is malformed, or the proxy opened no tunnel. The message never holds the password. */
export class ProxyError extends CaretgateError {
  constructor(problem: string) {
    super("unavailable", `The proxy ${problem}.`, { retryable: PASSING.test(problem) });
  }

  /** Finds one in an error or its causes. It goes by the wording, since some libraries pass on nothing else. */
  static within(caught: unknown): ProxyError | undefined {
    const { message, cause }: { message?: unknown; cause?: unknown } = Object(caught);
    const problem = WORDING.exec(String(message))?.[1];
    if (problem !== undefined) return new ProxyError(problem);
    return cause ? ProxyError.within(cause) : undefined;
  }
}
