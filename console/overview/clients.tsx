import type { ReactNode } from "react";
import type { Status } from "../../src/server/console/api.ts";
import { GATEWAY_URL } from "../lib/api.ts";
import { useParam } from "../lib/route.ts";
import { Choice } from "../ui/choice.tsx";
import { Card } from "../ui/page.tsx";
import { Snippet } from "../ui/snippet.tsx";
import { clientSettings, shellWord } from "./client-settings.ts";

export function Clients({ status: { user, commandFlags, suggestedModel } }: { readonly status: Status }): ReactNode {
  const command = (name: string): string => `caretgate ${name} ${commandFlags}`.trimEnd();
  const clients = clientSettings(GATEWAY_URL, suggestedModel);
  const choice = useParam(
    "client",
    clients.map(({ label }) => ({ value: label, label })),
    "Codex",
  );
  const client = clients.find(({ label }) => label === choice.value);
  // The command uses the owner's key.
  const launch = user.isOwner ? client?.launch : undefined;
  const modelFlag = suggestedModel === "auto" ? "" : ` --model ${shellWord(suggestedModel)}`;
  return (
    <Card title="Connect a client" actions={<Choice label="Client" {...choice} />}>
      <div className={launch && "pair"}>
        {launch && (
          <div className="stack">
            <p className="muted">On the gateway's machine, one command sets it all up and edits none of your files.</p>
            <Snippet label="In your shell" text={command(`launch ${launch}${modelFlag}`)} />
          </div>
        )}
        <div className="stack">
          <p className="muted">
            To set it up by hand, put a <a href="#/keys">named key</a> or your own in place of the placeholder.
            {user.isOwner && (
              <>
                {" "}
                <code>{command("key")}</code> prints yours.
              </>
            )}
            {!client?.launch && (
              <>
                {" "}
                Ask for a model such as <code>{suggestedModel}</code>.
              </>
            )}
          </p>
          {client?.manual.map((snippet) => (
            <Snippet key={snippet.text} {...snippet} />
          ))}
        </div>
      </div>
    </Card>
  );
}
