// Tells what a file is from its bytes, since clients label files carelessly or not at all.
import { isUtf8 } from "node:buffer";
import { headOf } from "../../core/input/signatures.ts";

const BYTE_ORDER_MARKS: Readonly<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };

export function isPdf(mediaType: string, base64: string): boolean {
  return /^application\/pdf\b/i.test(mediaType) || headOf(base64).startsWith("%PDF-");
}

/** The text of a text file, or nothing for binary data. Text that is not UTF-8 needs a byte order mark or a label. */
export function decodeText(mediaType: string, base64: string): string | undefined {
  const bytes = Buffer.from(base64, "base64");
  const marked = BYTE_ORDER_MARKS[bytes.toString("hex", 0, 2)];
  const zeroAt = bytes.indexOf(0);
  if (!marked && zeroAt < 0 && isUtf8(bytes)) return new TextDecoder().decode(bytes);

  const encoding = marked ?? charsetOf(mediaType);
  if (encoding) return unless(/\0/, new TextDecoder(encoding).decode(bytes));
  if (!/^text\//i.test(mediaType)) return undefined;
  if (zeroAt < 0) return new TextDecoder("windows-1252").decode(bytes);
  // In UTF-16 one byte of each ASCII character is zero. That is only a guess, so the result must look like text.
  return unless(/[^\P{Cc}\s]|\ufffd/u, new TextDecoder(zeroAt % 2 ? "utf-16le" : "utf-16be").decode(bytes));
}

/** The encoding that a media type names, if it is a known one. */
function charsetOf(mediaType: string): string | undefined {
  const label = /;\s*charset="?([\w-]+)/i.exec(mediaType)?.[1];
  try {
    return label && new TextDecoder(label).encoding;
  } catch {
    return undefined;
  }
}

function unless(signOfBinary: RegExp, text: string): string | undefined {
  return signOfBinary.test(text) ? undefined : text;
}
