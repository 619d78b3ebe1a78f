import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { withTimeout } from "../../core/async/timeout.ts";
import { digestOf } from "../../core/digest.ts";
import { entryFile } from "../../core/package-files.ts";

export interface PdfJob {
  readonly base64: string;
  readonly maxPages: number;
  readonly maxTextBytes: number;
}

export type Extraction =
  | { readonly type: "read"; readonly pages: readonly string[]; readonly pageCount: number; readonly isCut: boolean }
  /** `exhausted` says that it took too long, or too much memory. */
  | { readonly type: "locked" | "damaged" | "exhausted" };

const MIB = 1024 * 1024;
const WORKER = entryFile("gateway/attachments/pdf-worker");
const MAX_WORKERS = 2;
const MAX_PAGES = 500;
/** About 100,000 tokens, so that one file leaves room in a common window. */
const MAX_TEXT_BYTES = 400_000;
const TIMEOUT_MS = 20_000;
const MAX_MEMORY_MIB = 512;
const MEMORY_CHECK_MS = 100;
const CACHE_CHARACTERS = 16_000_000;
/** The machine may only have been busy, so a file that was given up on is tried again after this long. */
const RETRY_AFTER_MS = 10 * 60_000;

/** Extracts the text of PDFs on other threads. Requests for the same file share one extraction, and its result. */
export class PdfReader {
  readonly #cache: LRUCache<string, Extraction, string>;

  constructor({ timeoutMs = TIMEOUT_MS, maxMemoryMib = MAX_MEMORY_MIB } = {}) {
    const limit = pLimit(MAX_WORKERS);
    this.#cache = new LRUCache({
      max: 1000,
      maxSize: CACHE_CHARACTERS,
      sizeCalculation: (found) => 1 + (found.type === "read" ? found.pages.join("").length : 0),
      ignoreFetchAbort: true,
      async fetchMethod(_digest, _stale, { context: base64, options }) {
        const found = await limit(extract, base64, timeoutMs, maxMemoryMib);
        if (found.type === "exhausted") options.ttl = RETRY_AFTER_MS;
        return found;
      },
    });
  }

  read(base64: string): Promise<Extraction> {
    return this.#cache.forceFetch(digestOf(base64), { context: base64 });
  }
}

async function extract(base64: string, timeoutMs: number, maxMemoryMib: number): Promise<Extraction> {
  const worker = new Worker(WORKER, {
    workerData: { base64, maxPages: MAX_PAGES, maxTextBytes: MAX_TEXT_BYTES } satisfies PdfJob,
    resourceLimits: { maxOldGenerationSizeMb: maxMemoryMib },
    env: {},
    execArgv: [],
  });
  const exhausted = Promise.withResolvers<Extraction>();
  const giveUp = (): Extraction => ({ type: "exhausted" });
  // Decompressed streams lie outside the heap, where `resourceLimits` does not reach.
  const watch = setInterval(async () => {
    const memory = await worker.getHeapStatistics().catch(() => undefined);
    if (memory && memory.external_memory > maxMemoryMib * MIB) exhausted.resolve(giveUp());
  }, MEMORY_CHECK_MS);
  const posted = once(worker, "message").then(
    ([found]) => found as Extraction,
    (caught: NodeJS.ErrnoException): Extraction =>
      caught.code === "ERR_WORKER_OUT_OF_MEMORY" ? giveUp() : { type: "damaged" },
  );
  // A failure after the result would otherwise end the process.
  worker.on("error", () => {});
  try {
    return await withTimeout(timeoutMs, Promise.race([posted, exhausted.promise]), giveUp);
  } finally {
    clearInterval(watch);
    await worker.terminate();
  }
}

/** What the model is shown of a PDF: its text by page, and notes on what is missing. */
export function describePdf(found: Extraction): string {
  if (found.type !== "read") return `[Its text was not read, because ${WHY_UNREAD[found.type]}.]`;
  const { pages, pageCount, isCut } = found;
  if (!pages.some(Boolean)) return "[It has no text that can be read, and may be a scan. Its images are not shown.]";
  const shown = pages.map((text, index) => `[Page ${index + 1} of ${pageCount}]\n${text || "[No text.]"}`);
  return [...shown, ...(isCut ? ["[The rest is left out, because the file is too long.]"] : [])].join("\n\n");
}

const WHY_UNREAD = {
  locked: "it is locked with a password",
  damaged: "it is damaged, or is not a PDF",
  exhausted: "that took too much time or memory",
} as const;
