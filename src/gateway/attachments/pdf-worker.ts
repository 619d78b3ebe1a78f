// The thread that reads one PDF, and posts its `Extraction`.
import { parentPort, workerData } from "node:worker_threads";
import { extractText, getDocumentProxy } from "unpdf";
import type { Extraction, PdfJob } from "./pdf.ts";

async function extract({ base64, maxPages, maxTextBytes }: PdfJob): Promise<Extraction> {
  const pdf = await getDocumentProxy(new Uint8Array(Buffer.from(base64, "base64")), { verbosity: 0 });
  const pages: string[] = [];
  let bytesLeft = maxTextBytes;
  while (pages.length < Math.min(pdf.numPages, maxPages) && bytesLeft > 0) {
    const { text } = await extractText(pdf, { pages: [pages.length + 1], mergePages: true });
    // A glyph that stands for no character comes out as a zero.
    const bytes = Buffer.from(text.trim().replaceAll("\0", "\ufffd"));
    pages.push(bytes.toString("utf8", 0, bytesLeft));
    bytesLeft -= bytes.length;
  }
  return { type: "read", pages, pageCount: pdf.numPages, isCut: bytesLeft < 0 || pages.length < pdf.numPages };
}

parentPort?.postMessage(
  await extract(workerData as PdfJob).catch(
    (caught: Error): Extraction => ({ type: caught.name === "PasswordException" ? "locked" : "damaged" }),
  ),
);
