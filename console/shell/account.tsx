import type { ReactNode } from "react";
import type { Status } from "../../src/server/console/api.ts";
import { signOut } from "../lib/sign-in.ts";
import { useStored } from "../lib/stored.ts";
import { useAction } from "../lib/use-action.ts";
import { Choice } from "../ui/choice.tsx";
import { Icon } from "../ui/icon.tsx";
import { theme } from "./theme.ts";

const THEMES = [
  { value: "", label: "System", icon: "system" },
  { value: "light", label: "Light", icon: "light" },
  { value: "dark", label: "Dark", icon: "dark" },
] as const;

export function Account({ status }: { readonly status: Status | undefined }): ReactNode {
  const { run } = useAction();
  return (
    <footer className="account">
      <p className="muted small clipped">{status && `Signed in as ${status.user.name}`}</p>
      <Choice label="Theme" value={useStored(theme)} options={THEMES} onChange={(value) => theme.set(value)} />
      <button
        type="button"
        className="button quiet"
        aria-label="Sign out"
        title="Sign out"
        onClick={() => run(signOut)}
      >
        <Icon name="leave" />
      </button>
    </footer>
  );
}
