import { type ReactNode, type SyntheticEvent, useState } from "react";
import { request } from "../lib/api.ts";
import { useAction } from "../lib/use-action.ts";
import { Card } from "../ui/page.tsx";
import { Problem } from "../ui/states.tsx";

export function CursorKey({ isSet }: { readonly isSet: boolean }): ReactNode {
  const [key, setKey] = useState("");
  const [isSaved, setSaved] = useState(false);
  const { isBusy, error, run } = useAction();

  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    setSaved(false);
    run(async () => {
      await request("PUT", "/console/api/cursor-key", { body: { key: key.trim() } });
      setKey("");
      setSaved(true);
    });
  }

  return (
    <Card
      title="Your Cursor key"
      lead="Your requests run only on your own Cursor account. The key is checked with Cursor, stored encrypted, and never shown again."
      actions={
        <span role="status" className={isSet ? "badge good" : "badge warn"}>
          {isSaved ? "Saved" : isSet ? "Set" : "Needed"}
        </span>
      }
    >
      <Problem>{error?.message}</Problem>
      <form className="row" onSubmit={submit}>
        <input
          className="grows"
          type="password"
          autoComplete="off"
          aria-label="Cursor API key"
          placeholder="Cursor API key"
          required
          value={key}
          onChange={({ target }) => setKey(target.value)}
        />
        <button type="submit" className="button primary" disabled={isBusy}>
          {isBusy ? "Checking" : isSet ? "Replace" : "Save"}
        </button>
      </form>
    </Card>
  );
}
