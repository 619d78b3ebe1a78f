import type { ReactNode } from "react";

interface Props {
  readonly title: string;
  readonly lead?: ReactNode;
  readonly actions?: ReactNode;
  readonly children: ReactNode;
}

export function Page({ title, lead, actions, children }: Props): ReactNode {
  return (
    <div className="page">
      <header className="heading">
        <div>
          <h1>{title}</h1>
          <p className="muted">{lead}</p>
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

export function Card({ title, lead, actions, children }: Props): ReactNode {
  return (
    <section className="card" aria-label={title}>
      <header className="heading">
        <div>
          <h2>{title}</h2>
          <p className="muted">{lead}</p>
        </div>
        {actions}
      </header>
      {children}
    </section>
  );
}
