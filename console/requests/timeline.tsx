import type { ReactNode } from "react";
import type { RequestRow } from "../../src/server/console/api.ts";
import { clock, compact, dollars, duration, shortDate, sum, whole } from "../lib/format.ts";
import { Card } from "../ui/page.tsx";
import { Stat } from "../ui/stat.tsx";
import { Outcome, Way, Why } from "./labels.tsx";

/** One conversation's steps. `requests` come newest first. */
export function Timeline({ requests }: { readonly requests: readonly RequestRow[] }): ReactNode {
  const total = (field: "input_tokens" | "output_tokens" | "cache_read_tokens" | "duration_ms"): number =>
    sum(requests, (request) => request[field]);
  const most = Math.max(1, ...requests.map(({ input_tokens, output_tokens }) => input_tokens + output_tokens));
  return (
    <>
      <dl className="stats">
        <Stat label="Steps shown" note={`${requests.filter(({ way }) => way === "rebuilt").length} rebuilt`}>
          {requests.length}
        </Stat>
        <Stat label="Tokens in" note={`${compact(total("cache_read_tokens"))} from cache`}>
          {compact(total("input_tokens"))}
        </Stat>
        <Stat label="Tokens out">{compact(total("output_tokens"))}</Stat>
        <Stat label="Time answering">{duration(total("duration_ms"))}</Stat>
      </dl>
      <Card title="Timeline" lead="Oldest first. Each bar is the step's tokens.">
        <ol className="timeline">
          {requests.toReversed().map((request) => (
            <li key={request.id} className={request.way ?? undefined}>
              <div className="row">
                <Way request={request} />
                <strong className="grows">
                  <Outcome request={request} />
                </strong>
                <span className="muted small">
                  {shortDate(request.at)}, {clock(request.at)}
                </span>
              </div>
              <div className="track">
                <span style={{ width: `${(100 * (request.input_tokens + request.output_tokens)) / most}%` }} />
              </div>
              <p className="muted small">{facts(request)}</p>
              <Why request={request} />
            </li>
          ))}
        </ol>
      </Card>
    </>
  );
}

function facts(request: RequestRow): string {
  const { model, input_tokens, cache_read_tokens, output_tokens, estimated, first_output_ms, duration_ms } = request;
  return [
    model,
    `${whole(input_tokens)} in (${whole(cache_read_tokens)} from cache)`,
    `${whole(output_tokens)} out`,
    request.cost !== null && dollars(request.cost),
    estimated && "estimated",
    first_output_ms !== null && `first output after ${duration(first_output_ms)}`,
    `took ${duration(duration_ms)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
