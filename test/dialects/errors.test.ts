import { expect, test } from "vitest";
import { CaretgateError } from "../../src/core/error.ts";
import { chat } from "../../src/dialects/chat/index.ts";
import { gemini } from "../../src/dialects/gemini/index.ts";
import { messages } from "../../src/dialects/messages/index.ts";
import { responses } from "../../src/dialects/responses/index.ts";

test.for([
  ["Chat Completions", chat, 400],
  ["Responses", responses, 400],
  ["Messages", messages, 403],
  ["Gemini", gemini, 400],
])("in %s, a breaker has neither a status nor a figure that makes clients retry", ([, dialect, final]) => {
  const message = "Stopped after 500 calls and 14290 tokens.";
  const { status, body } = dialect.error(new CaretgateError("breaker", message));
  expect(status).toBe(final);
  expect(JSON.stringify(body)).not.toMatch(/429|500/);
  expect(body.error.message.replaceAll("\u2060", "")).toBe(message);
});

test.for(["quota", "forbidden", "upstream"])("a final %s has no words that make opencode retry", (code) => {
  const message = "Rate limit: all 500 requests are spent (resource_exhausted). Try again later.";
  const shown = (retryable) => chat.error(new CaretgateError(code, message, { retryable })).body.error.message;
  expect(shown(false)).not.toMatch(/500|rate limit|resource_exhausted|try again later/i);
  expect([shown(false).replaceAll("\u2060", ""), shown(true)]).toEqual([message, message]);
});
