import { type ReactNode, useState } from "react";
import type { RequestRow } from "../../src/server/console/api.ts";
import { WAYS } from "../lib/ways.ts";
import { ENDINGS } from "./labels.tsx";

const LABELS = { client: "Client", model: "Model", way: "Way", outcome: "Outcome" } as const;
export const FILTER_NAMES = Object.keys(LABELS) as readonly (keyof typeof LABELS)[];

export type Filter = Readonly<Record<string, string | undefined>>;

interface Props {
  readonly filter: Filter;
  readonly requests: readonly RequestRow[];
  readonly onChange: (filter: Filter) => void;
}

export function Filters({ filter, requests, onChange }: Props): ReactNode {
  const known = {
    way: new Map<string, string>(WAYS.map(({ way, label }) => [way, label])),
    outcome: ENDINGS,
    client: new Map<string, string>(),
    model: new Map<string, string>(),
  };
  return (
    <search className="filters">
      {FILTER_NAMES.map((name) => (
        <Select
          key={name}
          label={LABELS[name]}
          value={filter[name] ?? ""}
          known={known[name]}
          present={requests.map((request) => request[name] ?? "")}
          onChange={(value) => onChange({ ...filter, [name]: value })}
        />
      ))}
    </search>
  );
}

interface SelectProps {
  readonly label: string;
  readonly value: string;
  /** Values that are always offered, with their labels. */
  readonly known: ReadonlyMap<string, string>;
  /** Values on the page now. Each stays on offer once it has been seen. */
  readonly present: readonly string[];
  readonly onChange: (value: string) => void;
}

function Select({ label, value, known, present, onChange }: SelectProps): ReactNode {
  const [seen, setSeen] = useState(() => new Set(["", ...known.keys()]));
  const offered = new Set([...seen, ...present, value]);
  if (offered.size > seen.size) setSeen(offered);
  return (
    <label className="field">
      {label}
      <select value={value} onChange={({ target }) => onChange(target.value)}>
        {[...offered].map((option) => (
          <option key={option} value={option}>
            {known.get(option) ?? (option || "All")}
          </option>
        ))}
      </select>
    </label>
  );
}
