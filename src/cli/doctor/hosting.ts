import type { Agent } from "../../agents/definitions/agent.ts";
import { isFolder, openRegistry } from "../../agents/definitions/registry.ts";
import { checkSandbox } from "../../agents/definitions/sandbox-check.ts";
import type { Settings } from "../../app/settings/table.ts";
import { loadPolicyFile, type PolicySource } from "../../policy/index.ts";
import { attempt, causeOf, type Finding, failed, type Outcome, ok } from "./finding.ts";

/** Loads the policy and the agents, if there are any, which runs their code. */
export async function checkHosting(settings: Settings): Promise<Finding[]> {
  const { policy, agents } = settings;
  const findings: Finding[] = [];
  let serverPolicy: PolicySource | undefined;
  if (policy) {
    const outcome = await attempt("does not load", 'Correct it, and run "caretgate check --policy FILE".', async () => {
      serverPolicy = await loadPolicyFile(policy);
      return ok("loads");
    });
    findings.push({ check: "Policy", ...outcome });
  }
  if (agents) {
    const outcome = settings["storage.keepContent"]
      ? await attempt("do not load", 'Run "caretgate check" on each agent.', () => checkAgents(agents, serverPolicy))
      : failed("cannot keep their sessions", "Hosted agents need storage.keepContent. Set it to true.");
    findings.push({ check: "Agents", ...outcome });
  }
  return findings;
}

async function checkAgents(dir: string, serverPolicy: PolicySource | undefined): Promise<Outcome> {
  const registry = openRegistry({ dir, serverPolicy, protectedPaths: { secret: [], except: [], readOnly: [] } });
  const names = isFolder(dir) ? await registry.names() : [];
  if (names.length === 0) return failed("none found", `${dir} holds no agent. Make one with "caretgate init".`);
  const mistakes: string[] = [];
  const unconfined: string[] = [];
  const examine = (agent: Agent): Promise<unknown> =>
    checkSandbox(agent).catch((caught: unknown) => unconfined.push(causeOf(caught)));
  for (const name of names) await registry.get(name).then(examine, (caught: unknown) => mistakes.push(causeOf(caught)));
  const lacking = unconfined.length > 0 ? `, and this host has no sandbox for ${unconfined.length}` : "";
  const summary = `${names.length - mistakes.length} of ${names.length} load${lacking}`;
  const problems = [...mistakes, ...unconfined];
  return problems.length === 0 ? ok(summary) : failed(summary, problems.join("\n"));
}
