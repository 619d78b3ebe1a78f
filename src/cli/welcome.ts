import { loadSettings } from "../app/settings/load.ts";
import { commandLine } from "../core/advice.ts";
import { columns } from "./output/columns.ts";
import { offerSignIn } from "./sign-in.ts";

/** What `caretgate` alone does on its first use in a terminal. Says whether that is all there is to show. */
export async function welcome(): Promise<boolean> {
  if (!(await offerSignIn(loadSettings({})))) return false;
  const steps = [
    ["", commandLine("launch codex"), "try a client (or claude, opencode, gemini or copilot)"],
    ["", commandLine("start"), "run the gateway in the background"],
    ["", commandLine("connect codex"), "have a client use it from now on"],
    ["", "caretgate --help", "list every command"],
  ];
  console.log(`\nNext:\n\n${columns(steps)}`);
  return true;
}
