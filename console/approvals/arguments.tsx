import { Fragment, type ReactNode } from "react";
import { Exact } from "../ui/exact.tsx";

export type Args = Readonly<Record<string, unknown>>;

export function Arguments({ args }: { readonly args: Args }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(args).map(([name, value]) => (
        <Fragment key={name}>
          <dt>
            <Exact text={name} />
          </dt>
          <dd>
            <Exact text={typeof value === "string" ? value : JSON.stringify(value)} />
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}
