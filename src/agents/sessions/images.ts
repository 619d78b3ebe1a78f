// The images of messages. Logs and histories only refer to them, until a history is sent upstream.
import { z } from "zod";
import { digestOf } from "../../core/digest.ts";
import { imageTypeOf } from "../../core/input/signatures.ts";
import type { ImageInfo } from "../../core/session.ts";
import {
  type ImagePart,
  inlineImage,
  isLink,
  MAX_IMAGE_MIB,
  type Message,
  type Part,
  textPart,
} from "../../core/transcript.ts";
import type { Image, Images } from "../../store/images.ts";

const MAX_IMAGES = 20;
/** For the images of one message together, and for those that one run is sent. */
const MAX_BYTES = MAX_IMAGE_MIB * 1024 * 1024;
const SCHEME = "image:";
const LEFT_OUT = textPart("[Left out: an earlier image. Only the latest ones can be sent again.]");

const image = z.string().transform((given, context): Image => {
  const refuse = (message: string): never => {
    context.addIssue({ code: "custom", message });
    return z.NEVER;
  };
  if (isLink(given)) return refuse("must be the image itself, as base64 or a data: URL, since links are not fetched");
  const base64 = given.replace(/^data:[^,]{0,200};base64,/i, "");
  if (/[^\w+/=\s-]/.test(base64)) return refuse("must be base64, or a data: URL that holds base64");
  const mediaType = imageTypeOf(base64);
  if (!mediaType) return refuse("must be a PNG, JPEG, GIF or WebP, which are all that Cursor takes");
  return { id: digestOf(base64), mediaType, data: Buffer.from(base64, "base64") };
});

export const images = z
  .preprocess(
    // Cut short first, because every item would be checked before the length is.
    (items: string[]) => (Array.isArray(items) ? items.slice(0, MAX_IMAGES + 1) : items),
    z.array(image).max(MAX_IMAGES),
  )
  .refine(
    (all) => all.reduce((bytes, { data }) => bytes + data.length, 0) <= MAX_BYTES,
    `must be at most ${MAX_IMAGE_MIB} MiB together`,
  )
  .describe(`PNG, JPEG, GIF or WebP, each as base64 or a data: URL, of at most ${MAX_IMAGE_MIB} MiB together.`);

export function infoOf({ id, mediaType, data }: Image): ImageInfo {
  return { id, mediaType, bytes: data.length };
}

export function imageReference({ id }: ImageInfo): ImagePart {
  return { type: "image", url: SCHEME + id };
}

/** Puts images in the place of references to them: the latest first, for as long as they fit, and then a note. */
export async function withImages(store: Images, sessionId: string, messages: readonly Message[]): Promise<Message[]> {
  let room = MAX_BYTES;
  const load = async (part: Part): Promise<Part> => {
    if (part.type !== "image" || !part.url.startsWith(SCHEME)) return part;
    const found = room > 0 ? await store.find(sessionId, part.url.slice(SCHEME.length)) : undefined;
    room -= found?.data.length ?? 0;
    return found && room >= 0 ? inlineImage(found.mediaType, found.data.toString("base64")) : LEFT_OUT;
  };
  const loaded: Message[] = [];
  for (const message of messages.toReversed()) {
    const content: Part[] = [];
    if (message.role === "user") for (const part of message.content) content.push(await load(part));
    loaded.push(message.role === "user" ? { ...message, content } : message);
  }
  return loaded.reverse();
}
