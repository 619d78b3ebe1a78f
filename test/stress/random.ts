import { hash } from "node:crypto";

/** The same labels give the same numbers. */
export function randomFor(...labels) {
  let drawn = 0;
  const next = () => hash("sha1", `${labels} ${drawn++}`, "buffer").readUInt32LE() / 2 ** 32;
  const below = (limit) => Math.floor(next() * limit);
  return { below, chance: (share) => next() < share, pick: (items) => items[below(items.length)] };
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
