import type { ReactNode } from "react";
import { startOfDay } from "../lib/dates.ts";
import { shortDate, sum } from "../lib/format.ts";
import { Table } from "../ui/table.tsx";
import type { Measure, Series } from "./series.ts";

const GRID = [1, 0.75, 0.5, 0.25, 0];

interface Props {
  readonly days: readonly string[];
  readonly series: readonly Series[];
  readonly measure: Measure;
}

export function Chart({ days, series, measure }: Props): ReactNode {
  const top = measure.unit * roundedUp(Math.max(...days.map((day) => stacked(series, day))) / measure.unit);
  const share = (value: number): string => `${(100 * value) / top}%`;
  const across = (slots: number): string => `${(100 * slots) / days.length}%`;

  return (
    <>
      <div className="bars">
        <div className="scale" aria-hidden="true">
          {GRID.map((level) => (
            <span key={level}>{measure.short(top * level)}</span>
          ))}
        </div>
        <svg
          role="img"
          aria-label={`${measure.name} by day and model, as stacked bars. The same figures follow as a table.`}
        >
          {GRID.map((level) => (
            <line key={level} x2="100%" y1={share(top * level)} y2={share(top * level)} />
          ))}
          {days.map((day, slot) => (
            <g key={day}>
              <title>
                {[dayName(day), ...series.map((one) => `${one.name}: ${measure.exact(stacked([one], day))}`)].join(
                  "\n",
                )}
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
            {name} <span className="muted">{measure.short(total)}</span>
          </li>
        ))}
      </ul>
      <Figures days={days.filter((day) => stacked(series, day) > 0).reverse()} series={series} measure={measure} />
    </>
  );
}

function Figures({ days, series, measure }: Props): ReactNode {
  const figures = series.map((one) => ({
    title: one.name,
    isFigure: true,
    cell: (day: string) => measure.exact(stacked([one], day)),
  }));
  return (
    <details className="small">
      <summary className="muted">Show as a table</summary>
      <Table
        label={`${measure.name} by day and model`}
        rows={days}
        columns={[{ title: "Day", cell: dayName }, ...figures]}
      />
    </details>
  );
}

function stacked(series: readonly Series[], day: string): number {
  return sum(series, ({ byDay }) => byDay.get(day) ?? 0);
}

function dayName(day: string): string {
  return shortDate(startOfDay(day));
}

/** The least figure at or above `value` whose quarters are round. */
function roundedUp(value: number): number {
  const quarter = Math.max(value / 4, 1);
  const unit = 10 ** Math.floor(Math.log10(quarter));
  return (
    4 *
    unit *
    ([1, 1.5, 2, 3, 4, 5, 6, 8].find((step) => step * unit >= quarter && Number.isInteger(step * unit)) ?? 10)
  );
}
