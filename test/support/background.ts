// A scratch home for commands that leave a gateway running.
import { join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { runningGateways } from "../../src/app/running.ts";
import { BIN, caretgate, isolated, scratchDir } from "./command.ts";

/** Whatever still runs on the data folder at the end of the test is killed. */
export function backgroundHome({ folder = ".caretgate", env: more = {} } = {}) {
  const HOME = scratchDir();
  const dataDir = join(HOME, folder);
  const env = { HOME, ...more };
  const flags = folder === ".caretgate" ? [] : ["--data-dir", dataDir];
  onTestFinished(() => {
    for (const { pid } of runningGateways(dataDir)) process.kill(pid, "SIGKILL");
  });
  const run = (args: string[], extra = {}) => caretgate([...args, ...flags], { ...env, ...extra });
  const status = async () => JSON.parse((await run(["status", "--json"])).stdout);
  return { HOME, dataDir, env, run, status };
}

/** Runs the command on a terminal of its own, which closes when the returned process is killed. */
export function onTerminal(args: string, env) {
  const line = `exec '${process.execPath}' '${BIN}' ${args}`;
  const child = execa("script", ["-qec", line, "/dev/null"], { ...isolated(env), stdin: "pipe" });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

export const isServing = (url) =>
  fetch(`${url}/healthz`).then(
    ({ ok }) => ok,
    () => false,
  );
