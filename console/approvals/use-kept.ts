import { useState } from "react";

interface Kept<T> {
  readonly item: T;
  /** It is still among the open items. */
  readonly isOpen: boolean;
}

/**
 * A list in which nothing moves up: an item that has closed stays where it was while `keeps` says so, and new ones go
 * last. Otherwise a click that was meant for one card could land on the next.
 */
export function useKept<T extends { readonly id: string }>(
  open: readonly T[],
  keeps: (id: string) => boolean,
): readonly Kept<T>[] {
  const [seen, setSeen] = useState(open);
  const openIds = new Set(open.map(({ id }) => id));
  const seenIds = new Set(seen.map(({ id }) => id));
  const staying = seen.filter(({ id }) => openIds.has(id) || keeps(id));
  const items = [...staying, ...open.filter(({ id }) => !seenIds.has(id))];
  if (staying.length !== seen.length || items.length !== seen.length) setSeen(items);
  return items.map((item) => ({ item, isOpen: openIds.has(item.id) }));
}
