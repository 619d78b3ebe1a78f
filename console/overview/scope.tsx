import type { ReactNode } from "react";
import type { Report, Status } from "../../src/server/console/api.ts";
import { dateAndTime } from "../lib/format.ts";

interface Props {
  readonly report: Report;
  readonly status: Status;
  readonly days: string;
  readonly isMine: boolean;
}

/** Says whose figures these are, over what time, and which command prints the same. */
export function Scope({ report: { since, timeZone }, status: { user, commandFlags }, days, isMine }: Props): ReactNode {
  const command = ["caretgate usage", `--since ${days}d`, isMine && `--user ${user.name}`, commandFlags];
  return (
    <p className="muted scope">
      {isMine ? "Your" : "Everyone's"} requests since {dateAndTime(since, timeZone)}, in the gateway's time zone,{" "}
      {timeZone}.
      {user.isOwner && (
        <>
          {" "}
          <code>{command.filter(Boolean).join(" ")}</code> prints the same figures.
        </>
      )}
    </p>
  );
}
