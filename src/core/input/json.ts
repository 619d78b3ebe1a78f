import { CaretgateError } from "../error.ts";

export const MAX_DEPTH = 200;
/** A few megabytes of tiny values would take seconds and gigabytes to parse. */
export const MAX_VALUES = 2_000_000;

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

/** Parses JSON from outside, refusing what is too deep or too intricate before any of it is built. */
export function parseJson(text: string): unknown {
  const { depth, values } = measureJson(text);
  if (depth > MAX_DEPTH) throw refusal(`is nested more than ${MAX_DEPTH} deep`);
  if (values > MAX_VALUES) throw refusal(`holds more than ${MAX_VALUES} values`);
  try {
    return JSON.parse(text);
  } catch (caught) {
    throw refusal(`is not valid JSON (${(caught as Error).message})`);
  }
}

/** Stops counting once there are too many values. */
export function measureJson(text: string): { readonly depth: number; readonly values: number } {
  let level = 0;
  let depth = 0;
  let values = 0;
  for (let at = 0; at < text.length && values <= MAX_VALUES; at++) {
    const char = text.charCodeAt(at);
    if (char === QUOTE) at = endOfString(text, at);
    else if (char === COMMA) values++;
    else if (char === CLOSE_ARRAY || char === CLOSE_OBJECT) level--;
    else if (char === OPEN_ARRAY || char === OPEN_OBJECT) {
      depth = Math.max(depth, ++level);
      values++;
    }
  }
  return { depth, values };
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(quote - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return quote;
  }
  return text.length;
}

function refusal(problem: string): CaretgateError {
  return new CaretgateError("invalid_request", `The body ${problem}.`);
}
