// An agent sends the same long list of tools with every request, so each list is kept, and worked on, once.
import { LRUCache } from "lru-cache";
import type { Tool } from "./transcript.ts";

const recent = new LRUCache<string, readonly Tool[]>({
  max: 200,
  maxSize: 4_000_000,
  sizeCalculation: (_tools, json) => json.length,
});

/** Makes a function remember its result for as long as the list lives. */
export function oncePerList<T>(compute: (tools: readonly Tool[]) => T): (tools: readonly Tool[]) => T {
  const results = new WeakMap<readonly Tool[], T>();
  return (tools) => {
    if (!results.has(tools)) results.set(tools, compute(tools));
    return results.get(tools) as T;
  };
}

export const toolsAsJson = oncePerList((tools) => JSON.stringify(tools));

/** Gives a recent list that is equal to this one, if there is one. Requests share it, so it must never be changed. */
export function sharedList(tools: readonly Tool[]): readonly Tool[] {
  const json = toolsAsJson(tools);
  const known = recent.get(json);
  if (!known) recent.set(json, tools);
  return known ?? tools;
}
