import type { ReactNode } from "react";

export interface FieldProps {
  readonly label: string;
  readonly value: string;
  readonly onChange: (value: string) => void;
}

interface Props extends FieldProps {
  readonly values?: readonly string[] | undefined;
  /** Values that are always offered, with their labels. */
  readonly labels?: ReadonlyMap<string, string>;
}

/** A filter's list of values. The empty one is "All". */
export function Select({ label, value, values = [], labels, onChange }: Props): ReactNode {
  return (
    <label className="field">
      {label}
      <select value={value} onChange={({ target }) => onChange(target.value)}>
        {[...new Set(["", ...(labels?.keys() ?? []), ...values, value])].map((option) => (
          <option key={option} value={option}>
            {labels?.get(option) ?? (option || "All")}
          </option>
        ))}
      </select>
    </label>
  );
}
