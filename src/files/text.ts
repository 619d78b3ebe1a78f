import { readFileSync } from "node:fs";
import { failure, hasCode, systemFailure } from "../core/failure.ts";

/** A user's text file, without its byte order mark and with plain line ends. */
export function readText(file: string): string {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
    // UTF-16 without a byte order mark is valid UTF-8, full of these.
    if (!text.includes("\0")) return text.replace(/\r\n?/g, "\n");
  } catch (caught) {
    if (!hasCode(caught, "ERR_ENCODING_INVALID_ENCODED_DATA")) throw systemFailure(`read ${file}`, caught);
  }
  throw failure(`${file}: not UTF-8 text. Save it as UTF-8.`);
}
