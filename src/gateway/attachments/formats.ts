// Tells what a file is from its bytes, since clients label files carelessly or not at all.
import { isUtf8 } from "node:buffer";

/** The formats of image that Cursor takes, by how their files begin. */
const IMAGE_SIGNATURES: Readonly<Record<string, RegExp>> = {
  "image/png": /^\x89PNG/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
};

/** The media type of an image that Cursor takes, or nothing for any other data. */
export function imageTypeOf(base64: string): string | undefined {
  const head = headOf(base64);
  return Object.keys(IMAGE_SIGNATURES).find((type) => IMAGE_SIGNATURES[type]?.test(head));
}

export function isPdf(mediaType: string, base64: string): boolean {
  return mediaType === "application/pdf" || headOf(base64).startsWith("%PDF-");
}

/** The text of a text file, or nothing for binary data. Text in an old encoding must be labelled as text. */
export function decodeText(mediaType: string, base64: string): string | undefined {
  const bytes = Buffer.from(base64, "base64");
  const mark = bytes.toString("hex", 0, 2);
  if (mark === "fffe" || mark === "feff")
    return new TextDecoder(mark === "fffe" ? "utf-16le" : "utf-16be").decode(bytes);
  if (bytes.includes(0)) return undefined;
  if (isUtf8(bytes)) return new TextDecoder().decode(bytes);
  return mediaType.startsWith("text/") ? new TextDecoder("windows-1252").decode(bytes) : undefined;
}

function headOf(base64: string): string {
  return Buffer.from(base64.slice(0, 64), "base64").toString("latin1");
}
