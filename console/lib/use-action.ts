import { useState } from "react";
import { refresh } from "./queries.ts";

interface Action {
  readonly isBusy: boolean;
  readonly error: Error | undefined;
  /** Does nothing while earlier work is under way. Afterwards, the page's queries ask again. */
  run(work: () => Promise<unknown>): void;
}

export function useAction(): Action {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<Error>();

  function run(work: () => Promise<unknown>): void {
    if (isBusy) return;
    setBusy(true);
    setError(undefined);
    work()
      .catch(setError)
      .finally(() => {
        setBusy(false);
        refresh();
      });
  }
  return { isBusy, error, run };
}
