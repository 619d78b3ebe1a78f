import type { ReactNode } from "react";
import type { Status } from "../../src/server/console/api.ts";
import { compact } from "../lib/format.ts";
import { Card } from "../ui/page.tsx";

export function Models({ models }: Pick<Status, "models">): ReactNode {
  return (
    <Card title="Models" lead="The names that clients can ask for, with their context windows.">
      <ul className="models">
        {models.map(({ id, displayName, contextWindow }) => (
          <li key={id} title={displayName}>
            <code>{id}</code> <span className="muted small">{compact(contextWindow)}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}
