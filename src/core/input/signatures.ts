// Tells the format of a file from its first bytes.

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

/** The first bytes of some data, a character each. */
export function headOf(base64: string): string {
  return Buffer.from(base64.slice(0, 64), "base64").toString("latin1");
}
