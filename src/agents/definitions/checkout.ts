// The `checkout` of agent.ts, and how it fits with the other settings.
import { dirname, resolve } from "node:path";
import { failure } from "../../core/failure.ts";
import { expandHome, followLinks, isInside } from "../../policy/paths.ts";
import { remoteOf } from "../checkout/remote.ts";
import type { Agent } from "./agent.ts";
import type { AgentConfig } from "./define.ts";

export function checkoutOf({ checkout }: AgentConfig, dir: string): Agent["checkout"] {
  return checkout && { remote: remoteOf(checkout.url, dir), ref: checkout.ref, setup: checkout.setup };
}

/** Throws a line for each mistake. */
export function checkCheckout(config: AgentConfig, file: string, isSubagent: boolean): void {
  const { checkout, cwd, workspaceDir, workspaceRoots = [], schedules = [], retentionDays } = config;
  const real = (path: string): string => followLinks(resolve(dirname(file), expandHome(path)));
  const mistakes = [
    isSubagent && checkout && "checkout: a subagent works in its parent's workspace.",
    isSubagent && retentionDays && "retentionDays: a subagent has no sessions of its own.",
    checkout && workspaceDir && "checkout: gives each session a workspace, so it cannot go with workspaceDir.",
    checkout &&
      cwd &&
      workspaceRoots.some((root) => isInside(real(cwd), real(root))) &&
      "cwd: holds the checkout's mirror, so it must lie outside workspaceRoots.",
    !checkout && schedules.some(({ ref }) => ref) && "schedules: a ref needs a checkout.",
  ].filter(Boolean);
  if (mistakes.length > 0) throw failure(mistakes.map((mistake) => `${file}: ${mistake}`).join("\n"));
}
