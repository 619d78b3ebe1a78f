import { type ReactNode, type SyntheticEvent, useEffect, useState } from "react";
import { signOutNotice } from "../lib/api.ts";
import { useRoute } from "../lib/route.ts";
import { signIn, wantedAddress } from "../lib/sign-in.ts";
import { useStored } from "../lib/stored.ts";
import { useAction } from "../lib/use-action.ts";
import { Notice, Problem } from "../ui/states.tsx";
import { Brand } from "./brand.tsx";

interface Props {
  readonly ticketError: Error | undefined;
  readonly onAttempt: () => void;
}

export function SignIn({ ticketError, onAttempt }: Props): ReactNode {
  const [key, setKey] = useState("");
  const { isBusy, error, run } = useAction();
  const problem = (ticketError ?? error)?.message;
  const notice = useStored(signOutNotice);
  const address = useRoute().page && location.hash;

  useEffect(() => {
    if (address) wantedAddress.set(address);
  }, [address]);

  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    onAttempt();
    run(() => signIn({ key: key.trim() }));
  }

  return (
    <main className="sign-in">
      <title>Sign in · Caretgate</title>
      <form className="card" onSubmit={submit}>
        <Brand />
        <div>
          <h1>Sign in</h1>
          <p className="muted">
            Run <code>caretgate console</code> for a link that signs you in, or paste your key.
          </p>
        </div>
        {problem ? <Problem>{problem}</Problem> : <Notice>{notice}</Notice>}
        <label className="field">
          Gateway key
          <input
            type="password"
            autoComplete="current-password"
            required
            value={key}
            onChange={({ target }) => setKey(target.value)}
          />
        </label>
        <button type="submit" className="button primary" disabled={isBusy}>
          Sign in
        </button>
        <p className="muted small">
          It is the key that your clients use, not your Cursor key. <code>caretgate key</code> prints the owner's.
        </p>
      </form>
    </main>
  );
}
