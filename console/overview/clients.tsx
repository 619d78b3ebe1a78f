import { type ReactNode, useState } from "react";
import { GATEWAY_URL } from "../lib/api.ts";
import { Choice } from "../ui/choice.tsx";
import { Card } from "../ui/page.tsx";
import { Snippet } from "../ui/snippet.tsx";
import { clientSettings } from "./client-settings.ts";

const OPTIONS = clientSettings(GATEWAY_URL).map((value) => ({ value, label: value.label }));

export function Clients({ flags }: { readonly flags: string }): ReactNode {
  const command = (name: string): string => `caretgate ${name} ${flags}`.trimEnd();
  const [client, setClient] = useState(OPTIONS[0]?.value);
  return (
    <Card
      title="Connect a client"
      actions={<Choice label="Client" value={client} options={OPTIONS} onChange={setClient} />}
    >
      <div className={client?.launch && "pair"}>
        {client?.launch && (
          <div className="stack">
            <p className="muted">On the gateway's machine, one command sets it all up and edits none of your files.</p>
            <Snippet label="In your shell" text={command(`launch ${client.launch}`)} />
          </div>
        )}
        <div className="stack">
          <p className="muted">
            To set it up by hand, put your key in place of the placeholder. <code>{command("key")}</code> prints the
            owner's.
          </p>
          {client?.manual.map((snippet) => (
            <Snippet key={snippet.text} {...snippet} />
          ))}
        </div>
      </div>
    </Card>
  );
}
