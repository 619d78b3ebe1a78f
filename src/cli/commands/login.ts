import { ensureDataDir } from "../../app/data-dir.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";

export const login = commandWithSettings("login")
  .description("sign in to Cursor in a browser")
  .action(async (flags: Flags) => {
    const { dataDir } = loadSettings(flags);
    ensureDataDir(dataDir);
    const account = await import("../../backends/sdk/login.ts");
    const { email } = await account.login(dataDir, (url) =>
      console.log(`Sign in to Cursor at this address:\n\n  ${url}\n`),
    );
    console.log(`Signed in${email ? ` as ${email}` : ""}. The credential is kept in ${dataDir}.`);
    if (process.env.CURSOR_API_KEY) console.log("CURSOR_API_KEY is set, and is used instead until you unset it.");
  });
