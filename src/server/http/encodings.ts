import { promisify } from "node:util";
import { brotliDecompress, gunzip, inflate, zstdDecompress } from "node:zlib";
import { errorCodes } from "fastify";
import pLimit from "p-limit";
import { CaretgateError } from "../../core/error.ts";

type Decompress = (bytes: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>;

const DECOMPRESSORS = new Map<string, Decompress>([
  ["gzip", promisify(gunzip)],
  ["deflate", promisify(inflate)],
  ["br", promisify(brotliDecompress)],
  ["zstd", promisify(zstdDecompress)],
]);

/** A few bytes can grow to the whole limit, so only this many bodies grow at a time. */
const inTurn = pLimit(2);

/** Undoes a body's `Content-Encoding`, off the main thread, and stops as soon as it has grown past `maxBytes`. */
export async function decompress(bytes: Buffer, encoding: string, maxBytes: number): Promise<Buffer> {
  const decompressor = DECOMPRESSORS.get(encoding);
  if (!decompressor) {
    const known = [...DECOMPRESSORS.keys()].join(", ");
    throw new CaretgateError(
      "invalid_request",
      `The Content-Encoding "${encoding.slice(0, 64)}" is not one of ${known}.`,
    );
  }
  return inTurn(decompressor, bytes, { maxOutputLength: maxBytes }).catch((caught: NodeJS.ErrnoException) => {
    throw caught.code === "ERR_BUFFER_TOO_LARGE"
      ? new errorCodes.FST_ERR_CTP_BODY_TOO_LARGE()
      : new CaretgateError("invalid_request", `The body is not valid ${encoding} (${caught.message}).`);
  });
}
