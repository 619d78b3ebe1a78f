import { type RefObject, useEffect, useRef } from "react";

const SLACK_PX = 48;

/** Keeps an element scrolled to its end as its one child grows, unless the reader has scrolled up or points at a card. */
export function usePinned(): RefObject<HTMLDivElement | null> {
  const ref = useRef<HTMLDivElement>(null);

  useEffect(() => {
    const pane = ref.current;
    if (!pane?.firstElementChild) return;
    let isPinned = true;
    let lastTop = 0;
    const onScroll = (): void => {
      const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < SLACK_PX;
      isPinned = isAtEnd || (isPinned && pane.scrollTop >= lastTop);
      lastTop = pane.scrollTop;
    };
    const observer = new ResizeObserver(() => {
      if (isPinned && !pane.querySelector(".ask:hover")) pane.scrollTop = pane.scrollHeight;
    });
    observer.observe(pane);
    observer.observe(pane.firstElementChild);
    pane.addEventListener("scroll", onScroll);
    return () => {
      observer.disconnect();
      pane.removeEventListener("scroll", onScroll);
    };
  }, []);

  return ref;
}

/** Makes a change at the top of a pane's content, and scrolls so that the first row to outlast it has not moved. */
export function keepingPlace(pane: HTMLElement, change: () => void): void {
  const topOf = (row: Element): number => row.getBoundingClientRect().top;
  const rows = [...pane.querySelectorAll(":scope > * > :not(button)")].map((row) => ({ row, top: topOf(row) }));
  change();
  const anchor = rows.find(({ row }) => row.isConnected);
  if (anchor) pane.scrollTop += topOf(anchor.row) - anchor.top;
}
