// The file that a built-in write would replace. The model reads it as plain text, and Cursor's write tool gives the new
// text the file's own encoding, byte order mark and line endings, after the verdict.
import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { hasBinaryName } from "../../core/text.ts";

export interface TextFile {
  readonly type: "text";
  readonly fingerprint: string;
  /** Without its byte order mark. A legacy encoding is read as Latin-1, though it may be another. */
  readonly text: string;
  readonly encoding: "utf-8" | "utf-16le" | "utf-16be" | "legacy";
  readonly hasBom: boolean;
  readonly endings: "lf" | "crlf" | "mixed";
}

/** `fingerprint` changes when the file does. A folder, a device and a file too large to read are `opaque`. */
export type TargetFile = TextFile | { readonly type: "absent" | "binary" | "opaque"; readonly fingerprint: string };

/** A write as a person should see it: the text before and after, and what is kept that neither shows. */
export interface ShownWrite {
  readonly before: string;
  readonly after: string;
  readonly keeps: readonly string[];
}

const MAX_BYTES = 10_000_000;
/** Cursor judges a file by this many of its first bytes, and by whether this share of them or of its lines is unusual. */
const [SAMPLE_BYTES, UNUSUAL_SHARE] = [8192, 0.05];
const BOM = "\ufeff";
const NOT_ASCII = /\P{ASCII}/gu;
/** What Windows adds to Latin-1, and Cursor writes as Windows does. */
const WINDOWS_1252 = "€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ";
const TEXT_CONTROLS = Buffer.from("\t\n\r\x1b");
const KEPT = {
  "utf-8": [],
  "utf-16le": ["UTF-16 encoding"],
  "utf-16be": ["UTF-16 encoding"],
  legacy: ["encoding, which is not UTF-8"],
  lf: [],
  crlf: ["CRLF line endings"],
  mixed: ["mixed line endings"],
} as const;

export async function readTarget(path: string): Promise<TargetFile> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats) return { type: "absent", fingerprint: "absent" };
  const bytes = stats.isFile() && stats.size <= MAX_BYTES ? await readFile(path).catch(() => undefined) : undefined;
  if (!bytes) return { type: "opaque", fingerprint: `${stats.ino} ${stats.size} ${stats.mtimeMs}` };

  const fingerprint = hash("sha256", bytes);
  const encoding = encodingOf(bytes);
  const whole = new TextDecoder(encoding === "legacy" ? "latin1" : encoding, { ignoreBOM: true }).decode(bytes);
  if (isBinary(encoding.startsWith("utf-16") ? Buffer.from(whole) : bytes)) return { type: "binary", fingerprint };
  const hasBom = whole.startsWith(BOM);
  const endings = !whole.includes("\r\n") ? "lf" : /(?<!\r)\n|\r\r\n/.test(whole) ? "mixed" : "crlf";
  return { type: "text", fingerprint, text: whole.slice(Number(hasBom)), encoding, hasBom, endings };
}

/** Says why a write is known to lose some of its text, if it is. */
export function lossIn(file: TargetFile, content: string): string | undefined {
  if (file.type !== "text" || file.encoding !== "legacy") return undefined;
  const held = new Set(file.text.match(NOT_ASCII));
  const used: readonly string[] = content.match(NOT_ASCII) ?? [];
  // The model has read the file as Latin-1 too, if it repeats one of these characters and could read all of them.
  const isLatin1 = used.some((char) => held.has(char)) && !used.includes("\ufffd");
  const lost = isLatin1 && used.find((char) => !held.has(char) && char > "\u00ff" && !WINDOWS_1252.includes(char));
  return lost ? unencodable(lost) : undefined;
}

/** Says why what is written might differ from what an approver is shown, if it might. */
export function doubtAbout(path: string, file: TargetFile, content: string): string | undefined {
  if (file.type === "binary" || (file.type === "absent" && hasBinaryName(path)))
    return "The file is binary, so an approval cannot show what would be written. Use a shell command.";
  if (file.type !== "text") return undefined;
  if (file.endings === "mixed" && content.includes("\r\n") && countsAsCrlf(file.text))
    return "The file has mixed line endings, and all would become CRLF. Write the text with LF, and each line keeps its own.";
  // Cursor guesses which legacy encoding it is, so only the characters that the file has already are sure to fit.
  const held = file.encoding === "legacy" && new Set(file.text.match(NOT_ASCII));
  const added = held && content.match(NOT_ASCII)?.find((char) => !held.has(char));
  return added ? unencodable(added) : undefined;
}

export function shownWrite({ text, encoding, hasBom, endings }: TextFile, content: string): ShownWrite {
  const keepsEndings = endings === "crlf" || (endings === "mixed" && !content.includes("\r\n"));
  const plain = (given: string): string => (keepsEndings ? given.replaceAll("\r\n", "\n") : given);
  return {
    before: plain(text),
    after: plain(hasBom ? withoutBom(content) : content),
    keeps: [...(keepsEndings ? KEPT[endings] : []), ...KEPT[encoding], ...(hasBom ? ["byte order mark"] : [])],
  };
}

/** What Cursor's write tool would put on disk, or nothing where only that tool can tell. */
export function bytesToWrite(file: TargetFile, content: string): Buffer | undefined {
  if (file.type === "absent") return Buffer.from(content);
  if (file.type !== "text" || file.encoding !== "utf-8" || file.endings === "mixed") return undefined;
  const text = file.endings === "crlf" ? content.replace(/(?<!\r)\n/g, "\r\n") : content;
  return Buffer.from(file.hasBom ? BOM + withoutBom(text) : text);
}

function encodingOf(bytes: Buffer): TextFile["encoding"] {
  const mark = bytes.toString("hex", 0, 2);
  return mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : isUtf8(bytes) ? "utf-8" : "legacy";
}

function isBinary(bytes: Buffer): boolean {
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  const controls = sample.filter((byte) => byte < 32 && !TEXT_CONTROLS.includes(byte));
  return controls.includes(0) || controls.length / sample.length >= UNUSUAL_SHARE;
}

function countsAsCrlf(text: string): boolean {
  const endings = text.slice(0, SAMPLE_BYTES).match(/\r?\n/g) ?? [];
  return endings.filter((ending) => ending === "\r\n").length / endings.length >= UNUSUAL_SHARE;
}

function withoutBom(text: string): string {
  return text.startsWith(BOM) ? text.slice(1) : text;
}

function unencodable(char: string): string {
  return `The file is not UTF-8, and its encoding may not hold "${char}". Convert it to UTF-8 first, or use a shell command.`;
}
