import type { ReactNode } from "react";

interface Props {
  readonly label: string;
  readonly note?: ReactNode;
  readonly children: ReactNode;
}

/** One figure in a `<dl className="stats">`. */
export function Stat({ label, note, children }: Props): ReactNode {
  return (
    <div>
      <dt>{label}</dt>
      <dd className="figure">{children}</dd>
      <dd className="muted small">{note}</dd>
    </div>
  );
}
