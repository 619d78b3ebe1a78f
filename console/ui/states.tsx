// What stands in for content that is absent, late or broken.
import { Children, type ReactNode } from "react";
import { clock } from "../lib/format.ts";
import { type Resource, refresh, useStalest } from "../lib/queries.ts";
import { Icon, type IconName } from "./icon.tsx";
import { Sentence } from "./sentence.tsx";

interface EmptyProps {
  readonly icon: IconName;
  readonly title: string;
  readonly children: ReactNode;
}

export function Empty({ icon, title, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Problem({ children }: { readonly children: ReactNode }): ReactNode {
  return children ? (
    <div className="problem" role="alert">
      <Icon name="warning" />
      <div>{Children.map(children, (child) => (typeof child === "string" ? <Sentence text={child} /> : child))}</div>
    </div>
  ) : null;
}

/** Something that the reader should know, and that is not a failure. */
export function Notice({ children }: { readonly children: ReactNode }): ReactNode {
  return children ? (
    <p className="notice" role="status">
      {children}
    </p>
  ) : null;
}

export function Loading(): ReactNode {
  return <div className="loading" role="status" aria-label="Loading" />;
}

interface LoadedProps<T> {
  readonly query: Resource<T>;
  readonly children: (data: T) => ReactNode;
}

export function Loaded<T>({ query: { data, error }, children }: LoadedProps<T>): ReactNode {
  if (data !== undefined) return children(data);
  if (!error) return <Loading />;
  return <Retry>{error.message}</Retry>;
}

/** Says that polling has failed, and how old the page is. The shell shows it for every query on the page. */
export function StaleNotice(): ReactNode {
  const stalest = useStalest();
  return (
    stalest && (
      <Retry>
        {stalest.error?.message} This page may be out of date: it was last updated at {clock(stalest.dataUpdatedAt)}.
      </Retry>
    )
  );
}

function Retry({ children }: { readonly children: ReactNode }): ReactNode {
  return (
    <Problem>
      {children}{" "}
      <button type="button" className="link" onClick={refresh}>
        Try again
      </button>
    </Problem>
  );
}
