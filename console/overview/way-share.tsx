import type { ReactNode } from "react";
import type { UsageTotals } from "../../src/core/ledger.ts";
import { percent, whole } from "../lib/format.ts";
import { WAYS } from "../lib/ways.ts";

export function WayShare({ total: sums }: { readonly total: UsageTotals }): ReactNode {
  const counts = { ...sums, none: sums.requests - sums.live - sums.checkpoint - sums.new - sums.rebuilt };
  const ways = WAYS.map((one) => ({ ...one, count: counts[one.way] }));
  const total = sums.requests;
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
