import { Fragment, type ReactNode } from "react";
import type { RequestRow } from "../../src/server/console/api.ts";
import { clock, compact, duration, shortDate, whole } from "../lib/format.ts";
import { withQuery } from "../lib/route.ts";
import { isExplained, Outcome, Way, Why } from "./labels.tsx";

const WORDS = ["Time", "Client", "Model", "Way", "Outcome"];
const FIGURES = ["Tokens in", "Out", "Took", "Conversation"];

export function Table({ requests }: { readonly requests: readonly RequestRow[] }): ReactNode {
  return (
    <div className="card ledger">
      <table aria-label="Requests, newest first">
        <thead>
          <tr>
            {[...WORDS, ...FIGURES].map((title) => (
              <th key={title} className={FIGURES.includes(title) ? "number" : undefined}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {requests.map((request) => (
            <Fragment key={request.id}>
              <Row request={request} />
              {isExplained(request) && (
                <tr className="explanation">
                  <td colSpan={WORDS.length + FIGURES.length}>
                    <Why request={request} />
                  </td>
                </tr>
              )}
            </Fragment>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Row({ request }: { readonly request: RequestRow }): ReactNode {
  const { at, client, model, conversation, estimated } = request;
  const tokens = (count: number, label: string): ReactNode => (
    <td className="number" data-label={label} title={whole(count) + (estimated ? ", estimated" : "")}>
      {(estimated ? "~" : "") + compact(count)}
    </td>
  );
  return (
    <tr className={isExplained(request) ? "explained" : undefined}>
      <td className="muted">
        <time>
          {shortDate(at)}, {clock(at)}
        </time>
      </td>
      <td>{client}</td>
      <td>{model}</td>
      <td>
        <Way request={request} />
      </td>
      <td>
        <Outcome request={request} />
      </td>
      {tokens(request.input_tokens, "in")}
      {tokens(request.output_tokens, "out")}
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
