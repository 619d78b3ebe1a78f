import { basename, dirname, resolve } from "node:path";
import { Command } from "commander";
import type { Agent } from "../../agents/definitions/agent.ts";
import { CaretgateError } from "../../core/error.ts";
import { failure } from "../../core/failure.ts";
import { onStrayFailure } from "../../files/user-code.ts";

interface Options {
  readonly agents?: string;
  readonly policy?: string;
}

export const check = new Command("check")
  .description("report the mistakes in agents and policies")
  .argument("[dir]", "a folder of agents, or one agent's folder (default: agents)")
  .option("--agents <dir>", "the same as [dir]")
  .option("--policy <file>", "a server policy to check")
  .action(async (given: string | undefined, { agents, policy }: Options) => {
    if (given && agents) throw failure("Name the folder once, with or without --agents.");
    const { isAgentFolder, isFolder, openRegistry } = await import("../../agents/definitions/registry.ts");
    const { loadPolicyFile } = await import("../../policy/index.ts");
    onStrayFailure(({ err }, message) => {
      console.error(`${message}: ${err.stack}`);
      process.exitCode = 1;
    });

    if (policy) await report(loadPolicyFile(policy).then(() => `${policy}: ok`));
    const named = given ?? agents;
    const dir = resolve(named ?? "agents");
    if (named || !policy || isFolder(dir)) {
      if (!isFolder(dir)) throw failure(`${dir} is not a folder. Make an agent with "caretgate init".`);
      const single = isAgentFolder(dir);
      const protectedPaths = { secret: [], except: [], readOnly: [] };
      const registry = openRegistry({ dir: single ? dirname(dir) : dir, protectedPaths });
      const names = single ? [basename(dir)] : await registry.names();
      if (names.length === 0) throw failure(`${dir} holds no agent. Make one with "caretgate init".`);
      for (const name of names) await report(registry.get(name).then(examine));
    }
    // An agent's code may have left a timer or a connection open.
    process.stderr.write("", () => process.stdout.write("", () => process.exit()));
  });

async function report(outcome: Promise<string>): Promise<void> {
  try {
    console.log(await outcome);
  } catch (caught) {
    if (!(caught instanceof CaretgateError)) throw caught;
    console.error(caught.message);
    process.exitCode = 1;
  }
}

async function examine(agent: Agent): Promise<string> {
  const { checkSandbox } = await import("../../agents/definitions/sandbox-check.ts");
  const { unreadFolders } = await import("../../agents/definitions/unread-folders.ts");
  for (const advice of [...unreadFolders(agent), ...(await checkSandbox(agent))]) console.error(advice);
  for (const { file, disabled } of agent.channels) if (disabled) console.log(`${file}: is off, because ${disabled}.`);
  return summary(agent);
}

function summary({ name, model, tools, subagents, channels }: Agent): string {
  const list = (label: string, items: readonly { readonly name: string }[]): string =>
    items.length > 0 ? `; ${label}: ${items.map((item) => item.name).join(", ")}` : "";
  return `${name}: ok (model: ${model}${list("tools", tools)}${list("subagents", subagents)}${list("channels", channels)})`;
}
