// Runs the built command as a user would: in a process of its own, with only the variables that the test gives it.
import { mkdtempSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { type Script, startSimulator } from "../../src/simulator/index.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BIN = join(ROOT, "dist/cli/bin.js");

type Env = Record<string, string | undefined>;

/** An empty folder inside the test file's scratch home, and removed with it. */
export function scratchDir() {
  return mkdtempSync(join(homedir(), "scratch-"));
}

/** Options for execa. HOME is a new folder unless `env` names one. */
export function isolated(env: Env = {}) {
  const { PATH, CURSOR_BACKEND_URL } = process.env;
  const HOME = env.HOME ?? scratchDir();
  return {
    cwd: HOME,
    env: { PATH, CURSOR_BACKEND_URL, HOME, ...env },
    extendEnv: false,
    reject: false,
    stdin: "ignore",
  } as const;
}

export function caretgate(args: string[], env?: Env) {
  const child = execa(process.execPath, [BIN, ...args], isolated(env));
  onTestFinished(async () => {
    child.kill();
    await child;
  });
  return child;
}

/** Resolves with all that a process has printed, once that matches. Fails with its output if it exits first. */
export function printed(child: ReturnType<typeof caretgate>, pattern: RegExp) {
  return new Promise<string>((resolve, reject) => {
    let output = "";
    child.stdout.on("data", (chunk) => {
      output += chunk;
      if (pattern.test(output)) resolve(output);
    });
    child.then(({ stderr }) => reject(new Error(`Exited before printing ${pattern}:\n${output}\n${stderr}`)));
  });
}

/** Waits for the banner of a process that is starting a gateway. */
export async function listening(child: ReturnType<typeof caretgate>) {
  const output = await printed(child, /Ctrl-C/);
  const [, baseUrl = ""] = /Base URL +(\S+)/.exec(output) ?? [];
  const [sampleRequest = ""] = /^ +curl (.+\n)+/m.exec(output) ?? [];
  return { child, output, baseUrl, sampleRequest };
}

/** Starts `caretgate serve` on a free port, until the end of the test. */
export function serve(args: string[], env?: Env) {
  return listening(caretgate(["serve", "--port", "0", ...args], env));
}

/** Starts a simulator that plays `script`, and `caretgate serve` in front of it, until the end of the test. */
export async function serveScript(script: Script, more: Env | ((simulator) => Env) = {}) {
  const simulator = await startSimulator({ script, apiKeys: ["cursor-key"] });
  onTestFinished(() => simulator.close());
  const keys = { CURSOR_API_KEY: "cursor-key", CARETGATE_API_KEY: "gateway-key" };
  const env = { CURSOR_BACKEND_URL: simulator.url, ...keys, ...(typeof more === "function" ? more(simulator) : more) };
  return { ...(await serve([], env)), env, simulator, apiKey: keys.CARETGATE_API_KEY };
}
