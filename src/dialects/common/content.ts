// Reads the content of a history leniently. What is wrong is kept, for the gateway to refuse or to note.
import { z } from "zod";
import { CaretgateError } from "../../core/error.ts";
import { firstProblem } from "../../core/input/parse.ts";
import type { FilePart, UnsupportedPart } from "../../core/transcript.ts";
import { failWith, isBase64, isJsonObject, isWebLink, list, MAX_MESSAGES } from "./parse.ts";

/** A block, item or message of an unknown kind, or a malformed one. Its `field` is relative to the list that held it. */
export type Unread = UnsupportedPart;

/** A failed parse is slow, so a body of nothing but wrong blocks would hold the thread for seconds. */
const MAX_UNREAD = 20_000;
/** How many the current body has had. A body is parsed in one go, so the count starts again with the next task. */
let unreadCount = 0;

/** Like `list`, but a wrong item is kept as `Unread`. */
export function lenientList<T>(item: z.ZodType<T>): z.ZodType<(T | Unread)[]> {
  return list<T | Unread>(item, MAX_MESSAGES, (value, index, error) => {
    if (unreadCount++ === 0)
      queueMicrotask(() => {
        unreadCount = 0;
      });
    if (unreadCount > MAX_UNREAD) {
      throw new CaretgateError("invalid_request", `The body has more than ${MAX_UNREAD} unknown or malformed blocks.`);
    }
    const { path, message } = firstProblem(error.issues);
    return unread(kindOf(value), z.core.toDotPath([index, ...path]), message);
  });
}

/** A message's content: a string, or a list of blocks. Anything else is read as a list of one `Unread`. */
export function lenientContent<T>(block: z.ZodType<T>): z.ZodType<string | (T | Unread)[]> {
  const blocks = z.compile(lenientList(block));
  return z
    .unknown()
    .optional()
    .transform((value, context) => {
      if (typeof value === "string") return value;
      if (!Array.isArray(value)) return [unread(kindOf(value), "", "must be a string or an array")];
      const { data, error } = blocks.safeParse(value);
      return error ? failWith(error, context, value) : data;
    });
}

export function isUnread(value: object): value is Unread {
  return "type" in value && value.type === "unsupported";
}

/** Gives an `Unread` its whole field, from that of the list which held it. */
export function located(part: Unread, list: string): UnsupportedPart {
  return { ...part, field: list + part.field };
}

function unread(kind: string, field: string, problem: string): Unread {
  return { type: "unsupported", kind, field, problem };
}

function kindOf(value: unknown): string {
  const kind = isJsonObject(value) && (value.type ?? (value.role && "message"));
  return typeof kind === "string" && /^[\w.-]{1,64}$/.test(kind) ? kind : "unknown";
}

export const fileLink: z.ZodType<string> = z.string().refine(isWebLink, "must be an http(s) URL");

type FileData = Pick<FilePart, "mediaType" | "data">;

/** The bytes of a file, as a data URL or as bare base64. */
export const fileData: z.ZodType<FileData> = z
  .string("must be the file's data, since Cursor has no store of files")
  .transform((text): FileData => {
    const [head = "", mediaType = ""] = /^data:([\w.+/-]{0,128}(?:;[^;,]{0,128}){0,8});base64,/.exec(text) ?? [];
    return { mediaType: mediaType.toLowerCase(), data: text.slice(head.length) };
  })
  .refine(
    ({ data }) => data === "" || isBase64(data),
    "must be base64, or a data URL of the form data:TYPE;base64,DATA",
  );
