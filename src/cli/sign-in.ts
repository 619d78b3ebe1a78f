import { createInterface } from "node:readline/promises";
import { ensureDataDir } from "../app/data-dir.ts";
import type { Settings } from "../app/settings/table.ts";

export async function signIn(dataDir: string): Promise<void> {
  ensureDataDir(dataDir);
  const { login } = await import("../backends/sdk/login.ts");
  const { email } = await login(dataDir, (url) => console.log(`Sign in to Cursor at this address:\n\n  ${url}\n`));
  console.log(`Signed in${email ? ` as ${email}` : ""}. The credential is kept in ${dataDir}.`);
}

/** In a terminal, offers to sign in if these settings need a credential and there is none. Says whether it signed in. */
export async function offerSignIn({ demo, backend, dataDir }: Settings): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) return false;
  if (demo || backend === "acp" || process.env.CURSOR_API_KEY?.trim()) return false;
  const { hasStoredLogin } = await import("../backends/sdk/login.ts");
  if (hasStoredLogin(dataDir)) return false;
  if (!(await agrees("Caretgate has no Cursor credential yet. Sign in with your browser now? [Y/n] "))) return false;
  await signIn(dataDir);
  return true;
}

/** The end of input is a no. */
async function agrees(question: string): Promise<boolean> {
  // Left to the terminal's own line editing, Ctrl-C ends the process as it does anywhere else.
  const lines = createInterface({ input: process.stdin, terminal: false });
  process.stdout.write(question);
  const { value: answer = "no" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^(y|yes|)$/i.test(answer.trim());
}
