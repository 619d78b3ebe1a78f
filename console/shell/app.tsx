import { type ReactNode, useLayoutEffect, useState } from "react";
import { token } from "../lib/api.ts";
import { signIn, takeTicket } from "../lib/sign-in.ts";
import { useStored } from "../lib/stored.ts";
import { Shell } from "./shell.tsx";
import { SignIn } from "./sign-in.tsx";
import { useAppliedTheme } from "./theme.ts";

export function App(): ReactNode {
  const isSignedIn = useStored(token) !== "";
  const [isRedeeming, setRedeeming] = useState(false);
  const [ticketError, setTicketError] = useState<Error>();
  useAppliedTheme();

  useLayoutEffect(() => {
    function redeem(change?: HashChangeEvent): void {
      const ticket = takeTicket(change && new URL(change.oldURL).hash);
      if (!ticket) return;
      setRedeeming(true);
      signIn({ ticket })
        .then(
          () => undefined,
          (error: Error) => (token.get() ? undefined : error),
        )
        .then(setTicketError)
        .finally(() => setRedeeming(false));
    }
    redeem();
    addEventListener("hashchange", redeem);
    return () => removeEventListener("hashchange", redeem);
  }, []);

  if (isRedeeming) return null;
  return isSignedIn ? <Shell /> : <SignIn ticketError={ticketError} onAttempt={() => setTicketError(undefined)} />;
}
