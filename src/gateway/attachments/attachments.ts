import { withTimeout } from "../../core/async/timeout.ts";
import { CaretgateError } from "../../core/error.ts";
import { imageTypeOf } from "../../core/input/signatures.ts";
import {
  type Attachment,
  type ClientMessage,
  type FilePart,
  imageData,
  inlineImage,
  isLink,
  MAX_FILE_MIB,
  MAX_IMAGE_MIB,
  type Message,
  type Part,
  textPart,
} from "../../core/transcript.ts";
import { decodeText, isPdf } from "./formats.ts";
import { LinkFetcher } from "./links.ts";
import { describePdf, type PdfReader } from "./pdf.ts";

export interface AttachmentServices {
  readonly pdfs: PdfReader;
  readonly allowPrivateImages: boolean;
}

/** How long one request may wait for its links and PDFs in all. */
const TIME_LIMIT_MS = 60_000;

/**
 * Turns what one request's messages hold into text and images. What cannot be passed on is refused if the user has
 * just attached it. Anywhere else it becomes a note, since a client cannot take back its history or a tool's result.
 */
export class Attachments {
  readonly #pdfs: PdfReader;
  readonly #links: LinkFetcher;
  readonly #signal: AbortSignal;
  readonly #newest: ClientMessage | undefined;
  /** Each is worked out once, so that the model gets the very text that a policy has judged. */
  readonly #resolved = new Map<Attachment, Part>();
  #waitedMs = 0;

  /** `history` is as the client sent it, before it is normalised. */
  constructor(services: AttachmentServices, history: readonly ClientMessage[], signal: AbortSignal) {
    this.#pdfs = services.pdfs;
    this.#links = new LinkFetcher(services.allowPrivateImages, signal);
    this.#signal = signal;
    this.#newest = newestOf(history);
  }

  /** The messages as they are sent upstream. */
  forModel(messages: readonly ClientMessage[]): Promise<readonly Message[]> {
    return this.#resolveAll(messages, false);
  }

  /** The same for a reader of their text, to whom images stay as they came. No link to an image is fetched. */
  forReading(messages: readonly ClientMessage[]): Promise<readonly Message[]> {
    return this.#resolveAll(messages, true);
  }

  async #resolveAll(messages: readonly ClientMessage[], keepsImages: boolean): Promise<readonly Message[]> {
    if (messages.every(isOnlyText)) return messages;
    const resolved: Message[] = [];
    // Latest first, so that it is the oldest that a limit leaves out.
    for (const message of messages.toReversed()) {
      if (isOnlyText(message)) {
        resolved.push(message);
        continue;
      }
      const content: Part[] = [];
      for (const part of (message as Exclude<ClientMessage, { role: "assistant" }>).content) {
        if (part.type === "text") content.push(part);
        else if (part.type === "image" && keepsImages) content.push({ type: "image", url: part.url });
        else content.push(this.#resolved.get(part) ?? (await this.#resolve(part, message === this.#newest)));
      }
      resolved.push({ ...message, content } as Message);
    }
    return resolved.reverse();
  }

  async #resolve(attachment: Attachment, isNewest: boolean): Promise<Part> {
    const part = await this.#convert(attachment, isNewest).catch((caught: unknown) => {
      this.#signal.throwIfAborted();
      if (!(caught instanceof CaretgateError)) throw caught;
      const { field = "messages" } = attachment;
      if (isNewest) throw new CaretgateError(caught.code, `${field}: ${caught.message}`, { field });
      return textPart(noteOn(attachment, caught.message));
    });
    this.#resolved.set(attachment, part);
    return part;
  }

  /** Rejects with a `CaretgateError` that says why it cannot be passed on. */
  async #convert(attachment: Attachment, isNewest: boolean): Promise<Part> {
    switch (attachment.type) {
      case "unsupported":
        throw unusable(attachment.problem);
      case "file":
        return this.#readFile(attachment, isNewest);
      case "image": {
        const { url } = attachment;
        const { mediaType, base64 } = isLink(url)
          ? await this.#inTime(() => this.#links.fetch(url, "image"))
          : imageData(attachment);
        const type = imageTypeOf(base64);
        if (!type) throw unusable("the image is not a PNG, JPEG, GIF or WebP, which are all that Cursor takes");
        return type === mediaType && !isLink(url) ? { type: "image", url } : inlineImage(type, base64);
      }
    }
  }

  async #readFile(file: FilePart, isNewest: boolean): Promise<Part> {
    const { mediaType, base64 } = isLink(file.data)
      ? await this.#inTime(() => this.#links.fetch(file.data, "file"))
      : { mediaType: file.mediaType, base64: file.data };
    const imageType = imageTypeOf(base64);
    const maxMib = imageType ? MAX_IMAGE_MIB : MAX_FILE_MIB;
    if (Buffer.byteLength(base64, "base64") > maxMib * 1024 * 1024) throw unusable(`it is larger than ${maxMib} MiB`);
    if (imageType) return inlineImage(imageType, base64);

    const heading = `File: ${file.name || "(unnamed)"}`;
    if (isPdf(mediaType, base64)) {
      const found = await this.#inTime(() => this.#pdfs.read(base64));
      if (found.type === "damaged" && isNewest) throw unusable("the file is damaged, or is not a PDF");
      return textPart(`${heading} (PDF)\n\n${describePdf(found)}`);
    }
    const text = decodeText(mediaType, base64);
    if (text !== undefined) return textPart(`${heading}\n\n${text}`);
    throw unusable(
      `a file${mediaType && ` of type ${mediaType}`} that is not text, a PDF or an image cannot be sent to Cursor`,
    );
  }

  async #inTime<T>(work: () => Promise<T>): Promise<T> {
    const late = (): never => {
      throw unusable(`the request's links and files took more than ${TIME_LIMIT_MS / 1000} s`);
    };
    this.#signal.throwIfAborted();
    if (this.#waitedMs >= TIME_LIMIT_MS) late();
    const start = performance.now();
    return withTimeout(TIME_LIMIT_MS - this.#waitedMs, work(), late).finally(() => {
      this.#waitedMs += performance.now() - start;
    });
  }
}

/**
 * The message that the user has just written, if the history ends with one. One that follows calls or their
 * results does not count: several clients put there the files that a tool has read, and it may be a malformed result.
 */
function newestOf(history: readonly ClientMessage[]): ClientMessage | undefined {
  const before = history.findLast(({ role }) => role === "assistant" || role === "tool");
  const isUsersTurn = !before || (before.role === "assistant" && before.calls.length === 0);
  const last = history.findLast(({ role }) => role !== "system");
  return isUsersTurn && last?.role === "user" ? last : undefined;
}

function isOnlyText(message: ClientMessage): message is Message {
  return message.role === "assistant" || message.content.every(({ type }) => type === "text");
}

function noteOn(attachment: Attachment, why: string): string {
  switch (attachment.type) {
    case "unsupported":
      return `[Left out: content of type "${attachment.kind}", which cannot be passed on to you.]`;
    case "file":
      return `[Left out: the file ${attachment.name || "(unnamed)"}. Reason: ${why}.]`;
    case "image":
      return `[Left out: an image. Reason: ${why}.]`;
  }
}

function unusable(why: string): CaretgateError {
  return new CaretgateError("invalid_request", why);
}
