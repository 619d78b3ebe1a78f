import { RequestError } from "@agentclientprotocol/sdk";
import { CaretgateError } from "../../core/error.ts";
import { cursorError, type Failure } from "../cursor/errors.ts";
import type { Environment } from "./environment.ts";

/** `Error: CLASS: [code] words`. Without a code, the class must look like one: its name ends in Error, or is minified. */
const ERROR_TEXT =
  /^\n\nError: (?:(\w+Error\b|[\w$]{1,3}(?=: )|[\w$]+(?=: \[[a-z_]+\])):? ?|(?=\[unauthenticated\]))(?:\[([a-z_]+)\] ?)?(.*)$/s;
const FINAL_CLASSES = ["NonRetriableError", "ActionRequiredError"];
const ACCOUNT_TEXT =
  /^\n\n((Upgrade your plan|Add a payment method|Please sign in|Check your settings) to continue)\.?\s*$/;
const AUTH_REQUIRED = -32000;
const MAX_QUOTED_LENGTH = 600;

/**
 * Cursor reports a failure as one last chunk of assistant text, of a fixed form from its first character on. A model
 * that quotes such words has them inside a chunk, or spread over several.
 */
export function failureIn(chunk: string): Failure | undefined {
  const [, notice, remedy] = ACCOUNT_TEXT.exec(chunk) ?? [];
  if (notice) return { message: notice, code: remedy === "Please sign in" ? "unauthenticated" : "permission_denied" };
  const [whole, name = "", code, details = ""] = ERROR_TEXT.exec(chunk) ?? [];
  if (!whole) return undefined;
  const status = /^HTTP (\d{3})\b/.exec(details)?.[1];
  const retryable = FINAL_CLASSES.includes(name) ? false : undefined;
  return { message: details.trim() || chunk.trim(), code, status: status ? Number(status) : undefined, retryable };
}

export function agentError(failure: Failure, env: Environment): CaretgateError {
  const message = redact(failure.message, env);
  const kind = /^(Upgrade your plan|Add a payment method)/.test(message) ? "quota" : undefined;
  const error = cursorError({ ...failure, message, kind }, "[key]");
  if (error.code !== "unauthenticated") return error;
  const remedy = 'Run "agent login", or set CURSOR_API_KEY to a valid key.';
  return new CaretgateError(error.code, `Cursor's CLI is not signed in (${excerpt(message)}). ${remedy}`);
}

/** The error for a request that the agent answered with one. */
export function refusalError({ code, message, data }: RequestError, env: Environment): CaretgateError {
  const { message: more, details = more }: Partial<Record<string, unknown>> = Object(data);
  const words = typeof details === "string" ? `${message}: ${details}` : message;
  const signedOut = code === AUTH_REQUIRED || /\blog ?in/i.test(words);
  return agentError({ message: words, code: signedOut ? "unauthenticated" : undefined }, env);
}

export function isInternalError(caught: unknown): boolean {
  return caught instanceof RequestError && caught.code === RequestError.internalError().code;
}

interface Exit {
  readonly command: string;
  /** The system's error, if the process could not be started. */
  readonly code: string | undefined;
  readonly status: string | number | undefined;
  readonly lastWords: string;
}

export function exitError({ command, code, status, lastWords }: Exit, env: Environment): CaretgateError {
  // On Windows a missing program is reported by the command interpreter.
  if (status === undefined || /is not recognized as an internal/.test(lastWords)) {
    const message =
      `Cursor's CLI could not be started as "${command}" (${code ?? "not found"}). Install it from ` +
      'https://cursor.com/cli and run "agent login", or set CURSOR_AGENT_BIN to its full path.';
    return new CaretgateError("upstream", message, { retryable: false });
  }
  const words = excerpt(redact(lastWords, env).trim());
  return new CaretgateError("unavailable", `Cursor's CLI exited (${status})${words ? `: ${words}` : "."}`);
}

function redact(text: string, { CURSOR_API_KEY, CURSOR_AUTH_TOKEN }: Environment): string {
  const secrets = [CURSOR_API_KEY, CURSOR_AUTH_TOKEN].map((secret) => secret?.trim());
  // The CLI is given the proxy's URL, with its password.
  const shown = text.replace(/(?<=:\/\/)[^\s/]+@/g, "");
  return secrets.reduce<string>((rest, secret) => (secret ? rest.replaceAll(secret, "[key]") : rest), shown);
}

function excerpt(text: string): string {
  return text.slice(-MAX_QUOTED_LENGTH);
}
