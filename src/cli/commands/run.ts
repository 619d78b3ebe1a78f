import { resolve } from "node:path";
import { InvalidArgumentError } from "commander";
import type { Flags } from "../../app/settings/load.ts";
import { duration, type Kind, wholeNumber } from "../../app/settings/values.ts";
import { failure } from "../../core/failure.ts";
import { OWNER } from "../../core/ids.ts";
import type { JsonObject } from "../../core/transcript.ts";
import { readText } from "../../files/text.ts";
import { commandWithSettings } from "../command.ts";
import { AGENT_ARGUMENT, locateAgent } from "../one-agent.ts";

interface RunFlags extends Flags {
  readonly key?: string;
  readonly ref?: string;
  readonly workspace?: string;
  readonly json?: boolean;
  readonly outputSchema?: string;
  readonly timeout?: number;
  readonly maxTokens?: number;
  readonly unattended?: boolean;
}

const EXIT_STATUS = { completed: 0, failed: 1, cancelled: 130 } as const;

export const run = commandWithSettings("run", ["agents", "policy", "backend", "http1", "demo"])
  .description("run one turn of an agent, asking for approvals and answers here")
  .argument("<agent>", AGENT_ARGUMENT)
  .argument("<message>", "what is piped in is added to it")
  .option("--key <key>", "continue the session with this key")
  .option("--workspace <dir>", "work in this folder, inside one of the agent's workspaceRoots")
  .option("--ref <ref>", "start the agent's checkout at this branch, tag or commit")
  .option("--json", "print the turn.settled event alone on standard output")
  .option("--output-schema <file>", "a JSON Schema that the answer must fit")
  .option("--timeout <time>", "fail the turn after this long, such as 10m", parserOf(duration))
  .option("--max-tokens <count>", "fail the turn once it has used this many tokens", parserOf(wholeNumber(1)))
  .option("--unattended", "deny each call that needs an approval, even on a terminal")
  .action(async (name: string, given: string, flags: RunFlags) => {
    const { stdout, stderr } = process;
    const print = stdout.write.bind(stdout);
    // This takes in the agent's text, and whatever its own code prints.
    if (flags.json) stdout.write = stderr.write.bind(stderr);

    const { settings, dir, agent } = locateAgent(name, flags);
    const outputSchema = flags.outputSchema === undefined ? undefined : readSchema(flags.outputSchema);
    const [{ hostAlone }, { showTurn }, { Approver }, { withPipedInput }] = await Promise.all([
      import("../../app/hosting.ts"),
      import("../output/terminal-turn.ts"),
      import("../output/approver.ts"),
      import("../piped-input.ts"),
    ]);
    const message = await withPipedInput(given);
    const approver = flags.unattended ? undefined : Approver.open();

    const hosting = await hostAlone(settings, dir);
    try {
      const sessions = hosting.host.sessionsOf(OWNER);
      const known = flags.key ? await sessions.list({ agent, key: flags.key }) : [];
      const started = await sessions.create({
        agent,
        message,
        key: flags.key,
        ref: flags.ref,
        workspace: flags.workspace && resolve(flags.workspace),
        outputSchema,
        limits: { turnTimeoutMs: flags.timeout, maxTurnTokens: flags.maxTokens },
        unattended: !approver,
      });
      const settled = await showTurn(sessions, started, approver, known.find(({ id }) => id === started.id)?.lastSeq);
      if (flags.json) print(`${JSON.stringify(settled)}\n`);
      process.exitCode = EXIT_STATUS[settled.outcome];
    } finally {
      await hosting.close();
    }
    // The SDK and the agent's own tools may hold sockets open.
    stderr.write("", () => print("", () => process.exit()));
  });

function parserOf({ schema, allowed }: Kind<number>): (value: string) => number {
  return (value) => {
    const { data } = schema.safeParse(value);
    if (data === undefined) throw new InvalidArgumentError(`It must be ${allowed}.`);
    return data;
  };
}

function readSchema(file: string): JsonObject {
  const text = readText(file);
  try {
    return JSON.parse(text);
  } catch (caught) {
    throw failure(`${file}: not valid JSON (${(caught as Error).message}).`);
  }
}
