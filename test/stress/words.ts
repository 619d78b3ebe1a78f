// What the clients and the model say to each other. All of it names its conversation, so that any mix-up shows.
import { times } from "./random.ts";

/** Asks the model to look up this many items with a tool, and then to repeat what it found. */
export const task = (tag, items, tool = "lookup") => `task(${tag},${items},${tool})`;
export const found = (tag, item, secret) => `found(${tag},${item},${secret})`;
export const working = (tag, item) => times(8, (word) => `${tag}:${item}:${word}é `);
export const answer = (tag, findings) => `done ${tag} ${findings.join(" ")}`;

/** Asks for this many deltas of one length. */
export const flood = (tag, deltas, length = 1000) => `flood(${tag},${deltas},${length})`;
export const floodDelta = (tag, index, length = 1000) => `${tag}:${index}`.padEnd(length, ".");

export const PLAIN_REPLY = '"plain"';
