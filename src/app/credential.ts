import { commandLine } from "../core/advice.ts";
import { failure } from "../core/failure.ts";

/** The owner's Cursor key: `CURSOR_API_KEY`, else what `login` stored. */
export async function cursorKey(dataDir: string, env: NodeJS.ProcessEnv = process.env): Promise<string> {
  const { storedApiKey } = await import("../backends/sdk/login.ts");
  const apiKey = env.CURSOR_API_KEY?.trim() || (await storedApiKey(dataDir));
  if (apiKey) return apiKey;
  throw failure(
    `No Cursor credential. Run \`${commandLine("login")}\`, or set CURSOR_API_KEY to a key from ` +
      "https://cursor.com/dashboard. The account needs a paid plan. To try Caretgate without an account, add --demo.",
  );
}
