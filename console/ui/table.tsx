import type { ReactNode } from "react";

export interface Column<Row> {
  readonly title: string;
  readonly isFigure?: boolean;
  readonly cell: (row: Row) => ReactNode;
}

interface Props<Row> {
  readonly label: string;
  readonly columns: readonly Column<Row>[];
  readonly rows: readonly Row[];
  /** Needed if rows hold controls, which must stay with their row when others come and go. */
  readonly keyOf?: (row: Row) => string;
}

export function Table<Row>({ label, columns, rows, keyOf }: Props<Row>): ReactNode {
  return (
    <TableFrame label={label} columns={columns}>
      {rows.map((row, index) => (
        <tr key={keyOf?.(row) ?? index}>
          {columns.map(({ title, isFigure, cell }) => (
            <td key={title} className={isFigure ? "number" : undefined}>
              {cell(row)}
            </td>
          ))}
        </tr>
      ))}
    </TableFrame>
  );
}

interface FrameProps {
  readonly label: string;
  readonly columns: readonly Omit<Column<never>, "cell">[];
  readonly children: ReactNode;
}

/** A table's headings around its rows. If it does not fit it scrolls, by the keyboard too. */
export function TableFrame({ label, columns, children }: FrameProps): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari scrolls by the keyboard only what has the focus.
    <section className="scrolls table" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(({ title, isFigure }) => (
              <th key={title} className={isFigure ? "number" : undefined}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </section>
  );
}
