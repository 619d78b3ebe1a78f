import type { ReactNode } from "react";
import type { FilterValues, RequestRow } from "../../src/server/console/api.ts";
import { useResource } from "../lib/queries.ts";
import { WAYS } from "../lib/ways.ts";
import { type FieldProps, Select } from "../ui/select.tsx";
import { ENDING_LABELS } from "./labels.tsx";

export const FILTER_NAMES = ["client", "model", "key", "agent", "way", "outcome", "from", "to"] as const;

export type Filter = Readonly<Record<string, string | undefined>>;

interface Props {
  readonly filter: Filter;
  /** Those on the page, which may be newer than the last reading of the ledger's values. */
  readonly requests: readonly RequestRow[];
  readonly onChange: (filter: Filter) => void;
}

const WAY_LABELS = new Map<string, string>(WAYS.map(({ way, label }) => [way, label]));
const OUTCOME_LABELS = new Map([["failed", "Failed"], ...ENDING_LABELS]);

export function Filters({ filter, requests, onChange }: Props): ReactNode {
  const { data } = useResource<FilterValues>("/console/api/requests/values", 60_000);
  const valuesOf = (name: keyof FilterValues): string[] =>
    [
      ...(data?.[name] ?? []),
      ...requests.flatMap((request) => request[name === "key" ? "key_name" : name] ?? []),
    ].sort();
  const field = (name: (typeof FILTER_NAMES)[number]): Omit<FieldProps, "label"> => ({
    value: filter[name] ?? "",
    onChange: (value) => onChange({ ...filter, [name]: value }),
  });
  return (
    <search className="filters">
      <Select label="Client" values={valuesOf("client")} {...field("client")} />
      <Select label="Model" values={valuesOf("model")} {...field("model")} />
      <Select label="Key" values={valuesOf("key")} {...field("key")} />
      <Select label="Agent" values={valuesOf("agent")} {...field("agent")} />
      <Select label="Way" labels={WAY_LABELS} {...field("way")} />
      <Select label="Outcome" values={valuesOf("outcome")} labels={OUTCOME_LABELS} {...field("outcome")} />
      <DateField label="From" {...field("from")} />
      <DateField label="To" {...field("to")} />
    </search>
  );
}

function DateField({ label, value, onChange }: FieldProps): ReactNode {
  return (
    <label className="field">
      {label}
      <input type="date" max="9999-12-31" value={value} onChange={({ target }) => onChange(target.value)} />
    </label>
  );
}
