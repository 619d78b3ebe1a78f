import type { ReactNode } from "react";
import type { DailyUsage } from "../../src/core/ledger.ts";
import { percent, sum, whole } from "../lib/format.ts";
import { WAYS } from "../lib/ways.ts";

export function WayShare({ rows }: { readonly rows: readonly DailyUsage[] }): ReactNode {
  const ways = WAYS.map((one) => ({ ...one, count: sum(rows, (row) => row[one.way]) }));
  const total = sum(ways, ({ count }) => count) || 1;
  return (
    <>
      <div
        className="share"
        role="img"
        aria-label={ways.map(({ label, count }) => `${label} ${percent(count / total)}`).join(", ")}
      >
        {ways.map(({ way, count }) => count > 0 && <span key={way} className={way} style={{ flex: count }} />)}
      </div>
      <ul className="ways">
        {ways.map(({ way, label, meaning, count }) => (
          <li key={way} className={`row ${way}`}>
            <span className="swatch" />
            <div className="grows">
              <a href={`#/requests?way=${way}`}>{label}</a>
              <p className="muted small">{meaning}</p>
            </div>
            <div className="number">
              <strong>{percent(count / total)}</strong>
              <p className="muted small">{whole(count)}</p>
            </div>
          </li>
        ))}
      </ul>
    </>
  );
}
