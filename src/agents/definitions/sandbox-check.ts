// What `check` and the doctor say of an agent's sandbox on this host.
import { existsSync } from "node:fs";
import { CaretgateError } from "../../core/error.ts";
import { failure } from "../../core/failure.ts";
import { trySandbox } from "../../sandbox/check.ts";
import type { Agent } from "./agent.ts";

const ADVICE =
  "sandbox: true is Cursor's own sandbox, which lets a command read every file, the gateway's keys included. " +
  "Write sandbox: {} for one that does not.";

let trial: Promise<void> | undefined;

/** Rejects if the agent or a subagent needs a sandbox that this host cannot provide. Otherwise gives any advice. */
export async function checkSandbox(agent: Agent): Promise<string[]> {
  const sandboxes = sandboxesOf(agent);
  const ours = sandboxes.filter((sandbox) => typeof sandbox === "object");
  // Cursor's sandbox cannot hold a checkout's setup, so ours does.
  if (ours.length > 0 || (agent.sandbox && agent.checkout?.setup)) {
    trial ??= trySandbox();
    await trial.catch((caught: unknown) => {
      throw caught instanceof CaretgateError ? failure(`${agent.dir}: ${caught.message}`) : caught;
    });
  }
  const missing = new Set(ours.flatMap(({ read, write }) => [...read, ...write]).filter((path) => !existsSync(path)));
  return [
    ...(sandboxes.includes(true) ? [ADVICE] : []),
    ...[...missing].map(
      (path) => `sandbox: ${path} does not exist, so commands will neither see it nor be able to make it.`,
    ),
  ].map((advice) => `${agent.dir}: ${advice}`);
}

function sandboxesOf({ sandbox, subagents }: Agent): Agent["sandbox"][] {
  return [sandbox, ...subagents.flatMap(sandboxesOf)];
}
