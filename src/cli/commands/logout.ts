import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";

export const logout = commandWithSettings("logout")
  .description("forget the Cursor credential that login stored")
  .action(async (flags: Flags) => {
    const { dataDir } = loadSettings(flags);
    const account = await import("../../backends/sdk/login.ts");
    console.log(
      (await account.logout(dataDir))
        ? "Signed out. The key that login made stays valid until it expires or you revoke it in Cursor's dashboard."
        : `No sign-in is stored in ${dataDir}.`,
    );
    if (process.env.CURSOR_API_KEY) console.log("CURSOR_API_KEY is still set, and is used until you unset it.");
  });
