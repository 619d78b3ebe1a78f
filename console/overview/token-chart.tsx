import type { ReactNode } from "react";
import { compact, shortDate, sum, whole } from "../lib/format.ts";
import type { Series } from "./series.ts";

const GRID = [1, 0.75, 0.5, 0.25, 0];

interface Props {
  readonly days: readonly string[];
  readonly series: readonly Series[];
}

export function TokenChart({ days, series }: Props): ReactNode {
  const top = roundedUp(Math.max(...days.map((day) => stacked(series, day))));
  const share = (tokens: number): string => `${(100 * tokens) / top}%`;
  const across = (slots: number): string => `${(100 * slots) / days.length}%`;

  return (
    <>
      <div className="bars">
        <div className="scale" aria-hidden="true">
          {GRID.map((level) => (
            <span key={level}>{compact(top * level)}</span>
          ))}
        </div>
        <svg role="img" aria-label="Tokens by day and model, as stacked bars. The same figures follow as a table.">
          {GRID.map((level) => (
            <line key={level} x2="100%" y1={share(top * level)} y2={share(top * level)} />
          ))}
          {days.map((day, slot) => (
            <g key={day}>
              <title>
                {[dayName(day), ...series.map((one) => `${one.name}: ${whole(stacked([one], day))}`)].join("\n")}
              </title>
              <rect className="slot" x={across(slot)} width={across(1)} height="100%" />
              {series.map((one, index) => (
                <rect
                  key={one.name}
                  x={across(slot + 0.15)}
                  width={across(0.7)}
                  y={share(top - stacked(series.slice(0, index + 1), day))}
                  height={share(stacked([one], day))}
                  style={{ fill: one.colour }}
                />
              ))}
            </g>
          ))}
        </svg>
        <div className="days" aria-hidden="true">
          {[0, days.length >> 1, -1].map((index) => (
            <span key={index}>{dayName(days.at(index) ?? "")}</span>
          ))}
        </div>
      </div>
      <ul className="legend">
        {series.map(({ name, colour, total }) => (
          <li key={name} className="row">
            <span className="swatch" style={{ background: colour }} />
            {name} <span className="muted">{compact(total)}</span>
          </li>
        ))}
      </ul>
      <Figures days={days.filter((day) => stacked(series, day) > 0).reverse()} series={series} />
    </>
  );
}

function Figures({ days, series }: Props): ReactNode {
  return (
    <details className="small scrolls">
      <summary className="muted">Show as a table</summary>
      <table>
        <thead>
          <tr>
            <th>Day</th>
            {series.map(({ name }) => (
              <th key={name} className="number">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {days.map((day) => (
            <tr key={day}>
              <th scope="row">{dayName(day)}</th>
              {series.map((one) => (
                <td key={one.name} className="number">
                  {whole(stacked([one], day))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </details>
  );
}

function stacked(series: readonly Series[], day: string): number {
  return sum(series, ({ byDay }) => byDay.get(day) ?? 0);
}

function dayName(day: string): string {
  return shortDate(new Date(`${day}T00:00`));
}

/** The least figure at or above `value` whose quarters are round. */
function roundedUp(value: number): number {
  const quarter = Math.max(value / 4, 1);
  const unit = 10 ** Math.floor(Math.log10(quarter));
  return 4 * unit * ([1, 1.5, 2, 3, 4, 5, 6, 8].find((step) => step * unit >= quarter) ?? 10);
}
