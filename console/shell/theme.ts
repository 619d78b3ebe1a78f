import { useLayoutEffect } from "react";
import { Stored, useStored } from "../lib/stored.ts";

/** `light` or `dark`, or empty to follow the system. */
export const theme = new Stored(localStorage, "theme");

export function useAppliedTheme(): void {
  const chosen = useStored(theme);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = chosen;
  }, [chosen]);
}
