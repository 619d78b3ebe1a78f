import { crc32, deflateSync } from "node:zlib";
import { type ImagePart, inlineImage } from "../../../core/transcript.ts";
import { shuffled, wordsOf } from "./words.ts";

const COLOURS = [
  { names: ["red"], rgb: [230, 0, 0] },
  { names: ["orange"], rgb: [255, 140, 0] },
  { names: ["yellow"], rgb: [255, 240, 0] },
  { names: ["green"], rgb: [0, 160, 0] },
  { names: ["blue"], rgb: [0, 60, 255] },
  { names: ["purple", "violet"], rgb: [128, 0, 160] },
  { names: ["black"], rgb: [0, 0, 0] },
];
const SQUARES = 6;
const CELL = 128;
const MARGIN = 16;

interface Picture {
  readonly image: ImagePart;
  isDescribedBy(text: string): boolean;
}

/** A row of coloured squares on white, in one of 5,040 orders. */
export function randomPicture(): Picture {
  const row = shuffled(COLOURS).slice(0, SQUARES);
  const isInside = (offset: number): boolean => offset >= MARGIN && offset < CELL - MARGIN;
  const png = encodePng(SQUARES * CELL, CELL, (x, y) => {
    const square = isInside(x % CELL) && isInside(y) ? row[Math.floor(x / CELL)] : undefined;
    return square?.rgb ?? [255, 255, 255];
  });
  return {
    image: inlineImage("image/png", png.toString("base64")),
    isDescribedBy(text) {
      const named = new Set(wordsOf(text).flatMap((word) => COLOURS.filter(({ names }) => names.includes(word))));
      return named.size === SQUARES && [...named].every((colour, index) => colour === row[index]);
    },
  };
}

function encodePng(width: number, height: number, pixel: (x: number, y: number) => readonly number[]): Buffer {
  // Each line starts with its filter, and 0 is none.
  const line = (y: number): Buffer => Buffer.from([0, ...Array.from({ length: width }, (_, x) => pixel(x, y)).flat()]);
  const eightBitRgb = Buffer.from([8, 2, 0, 0, 0]);
  return Buffer.concat([
    Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    chunk("IHDR", Buffer.concat([uint32(width), uint32(height), eightBitRgb])),
    chunk("IDAT", deflateSync(Buffer.concat(Array.from({ length: height }, (_, y) => line(y))))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([uint32(data.length), body, uint32(crc32(body))]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
