import { type ReactNode, useLayoutEffect, useState } from "react";
import { signIn, token } from "../lib/api.ts";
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
    function redeem(): void {
      const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
      if (!ticket) return;
      location.replace("#/");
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
