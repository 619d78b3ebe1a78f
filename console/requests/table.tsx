import { Fragment, type ReactNode } from "react";
import type { RequestRow } from "../../src/server/console/api.ts";
import { clock, compact, dollars, duration, shortDate, whole } from "../lib/format.ts";
import { withQuery } from "../lib/route.ts";
import { TableFrame } from "../ui/table.tsx";
import { isExplained, Outcome, Way, Why } from "./labels.tsx";

const COLUMNS = [
  ...["Time", "Client", "Model", "Way", "Outcome"].map((title) => ({ title })),
  ...["In", "Out", "Cost", "Took", "Conversation"].map((title) => ({ title, isFigure: true })),
];

export function Table({ requests }: { readonly requests: readonly RequestRow[] }): ReactNode {
  return (
    <div className="card ledger">
      <TableFrame label="Requests, newest first" columns={COLUMNS}>
        {requests.map((request) => (
          <Fragment key={request.id}>
            <Row request={request} />
            {isExplained(request) && (
              <tr className="explanation">
                <td colSpan={COLUMNS.length}>
                  <Why request={request} />
                </td>
              </tr>
            )}
          </Fragment>
        ))}
      </TableFrame>
    </div>
  );
}

function Row({ request }: { readonly request: RequestRow }): ReactNode {
  const { at, client, model, key_name, agent, conversation, estimated, cost, way } = request;
  const tokens = (count: number, label: string): ReactNode => (
    <td className="number" data-label={label} title={whole(count) + (estimated ? ", estimated" : "")}>
      {(estimated ? "~" : "") + compact(count)}
    </td>
  );
  return (
    <tr className={isExplained(request) ? "explained" : undefined}>
      <td className="muted">
        <time>
          <span>{shortDate(at)},</span> <span>{clock(at)}</span>
        </time>
      </td>
      <td className="name">
        {client}
        {key_name && <p className="muted small">Key: {key_name}</p>}
        {agent && <p className="muted small">Agent: {agent}</p>}
      </td>
      <td className="name">{model}</td>
      <td>
        <Way request={request} />
      </td>
      <td>
        <Outcome request={request} />
      </td>
      {tokens(request.input_tokens, "in")}
      {tokens(request.output_tokens, "out")}
      <td className="number">{way !== null && dollars(cost)}</td>
      <td className="number">{duration(request.duration_ms)}</td>
      <td className="number">
        {conversation && (
          <a href={withQuery("#/requests", { conversation })} title="Show this conversation's timeline">
            {conversation.slice(-6)}
          </a>
        )}
      </td>
    </tr>
  );
}
