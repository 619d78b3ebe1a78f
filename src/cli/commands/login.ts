import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";
import { signIn } from "../sign-in.ts";

export const login = commandWithSettings("login")
  .description("sign in to Cursor in a browser")
  .action(async (flags: Flags) => {
    await signIn(loadSettings(flags).dataDir);
    if (process.env.CURSOR_API_KEY) console.log("CURSOR_API_KEY is set, and is used instead until you unset it.");
  });
