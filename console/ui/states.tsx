// What stands in for content that is absent, late or broken.
import type { ReactNode } from "react";
import { type Query, refresh } from "../lib/use-query.ts";
import { Icon, type IconName } from "./icon.tsx";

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
      <div>{children}</div>
    </div>
  ) : null;
}

export function Loading(): ReactNode {
  return <div className="loading" role="status" aria-label="Loading" />;
}

interface LoadedProps<T> {
  readonly query: Query<T>;
  readonly children: (data: T) => ReactNode;
}

export function Loaded<T>({ query: { data, error }, children }: LoadedProps<T>): ReactNode {
  if (data !== undefined) return children(data);
  if (!error) return <Loading />;
  return (
    <Problem>
      {error.message}{" "}
      <button type="button" className="link" onClick={refresh}>
        Try again
      </button>
    </Problem>
  );
}
