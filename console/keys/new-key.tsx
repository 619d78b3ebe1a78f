import type { ReactNode, SyntheticEvent } from "react";
import type { AgentInfo } from "../../src/agents/sessions/requests.ts";
import { dayOf } from "../../src/core/ledger.ts";
import type { AddedKey, Status } from "../../src/server/console/api.ts";
import { requestJson } from "../lib/api.ts";
import { endOfDay } from "../lib/dates.ts";
import { useResource } from "../lib/queries.ts";
import { useAction } from "../lib/use-action.ts";
import { Card } from "../ui/page.tsx";
import { Problem } from "../ui/states.tsx";

interface Props {
  readonly status: Status;
  readonly onAdded: (key: AddedKey) => void;
}

/** The gateway takes 0 as no limit, which is not what someone who types it here means. */
const LIMITS = [
  { name: "dailyDollars", label: "Dollars a day", min: 0.01, step: "any" },
  { name: "monthlyDollars", label: "Dollars a month", min: 0.01, step: "any" },
  { name: "dailyTokens", label: "Tokens a day", min: 1, step: 1 },
  { name: "requestsPerMinute", label: "Requests a minute", min: 1, step: 1 },
];

export function NewKey({ status: { models, hostsAgents }, onAdded }: Props): ReactNode {
  const agents = useResource<{ agents: readonly AgentInfo[] }>(hostsAgents ? "/v1/agents" : undefined).data?.agents;
  const { error, run } = useAction();

  function submit(event: SyntheticEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = event.currentTarget;
    run(async () => {
      onAdded(await requestJson<AddedKey>("POST", "/console/api/keys", { body: bodyOf(new FormData(form)) }));
      form.reset();
    });
  }

  return (
    <Card
      title="New key"
      lead="Only the name is needed. Under a budget in dollars, a model with no known price is refused."
    >
      <form className="stack" onSubmit={submit}>
        <div className="fields">
          <label className="field">
            Name
            <input name="name" required maxLength={64} autoComplete="off" placeholder="notebook" />
          </label>
          {LIMITS.map(({ label, ...input }) => (
            <label key={label} className="field">
              {label}
              <input type="number" placeholder="No limit" {...input} />
            </label>
          ))}
          <label className="field">
            Last day
            <input type="date" name="lastDay" min={dayOf(Date.now())} max="9999-12-31" />
          </label>
        </div>
        <Ticks name="models" summary="Models: any, unless you tick some" values={models.map(({ id }) => id)} />
        <Ticks
          name="agents"
          summary="Agents: none, unless you tick some"
          values={agents?.map(({ name }) => name) ?? []}
        />
        <Problem>{error?.message}</Problem>
        <div>
          <button type="submit" className="button primary">
            Make key
          </button>
        </div>
      </form>
    </Card>
  );
}

interface TicksProps {
  readonly name: string;
  readonly summary: string;
  readonly values: readonly string[];
}

function Ticks({ name, summary, values }: TicksProps): ReactNode {
  return (
    values.length > 0 && (
      <details>
        <summary>{summary}</summary>
        <div className="ticks">
          {values.map((value) => (
            <label key={value} className="row">
              <input type="checkbox" name={name} value={value} /> {value}
            </label>
          ))}
        </div>
      </details>
    )
  );
}

function bodyOf(form: FormData): object {
  const lastDay = String(form.get("lastDay"));
  return {
    name: form.get("name"),
    models: form.getAll("models"),
    agents: form.getAll("agents"),
    ...Object.fromEntries(LIMITS.map(({ name }) => [name, Number(form.get(name)) || undefined])),
    expiresAt: lastDay ? endOfDay(lastDay) : undefined,
  };
}
