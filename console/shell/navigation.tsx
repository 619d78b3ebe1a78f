import type { ReactNode } from "react";
import { Icon } from "../ui/icon.tsx";

export const PAGES = [
  { name: "overview", title: "Overview" },
  { name: "requests", title: "Requests" },
  { name: "keys", title: "Keys" },
  { name: "sessions", title: "Sessions" },
  { name: "approvals", title: "Approvals" },
] as const;

export type PageName = (typeof PAGES)[number]["name"];

export function Navigation({ current, waiting }: { readonly current: PageName; readonly waiting: number }): ReactNode {
  return (
    <nav className="pages" aria-label="Pages">
      {PAGES.map(({ name, title }) => {
        const isCounted = name === "approvals" && waiting > 0;
        return (
          <a
            key={name}
            href={`#/${name}`}
            aria-current={name === current ? "page" : undefined}
            aria-label={isCounted ? `${title}, ${waiting} waiting` : undefined}
          >
            <Icon name={name} /> {title} {isCounted && <span className="count">{waiting}</span>}
          </a>
        );
      })}
    </nav>
  );
}
