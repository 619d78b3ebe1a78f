// The probe of a hosted agent's shell, and of the gate before it.
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { openHost } from "../../../app/hosting.ts";
import { createLog } from "../../../app/log.ts";
import { CaretgateError } from "../../../core/error.ts";
import { OWNER } from "../../../core/ids.ts";
import { type Outcome, ok, skipped } from "../finding.ts";
import { type Examination, wrong } from "./probe.ts";
import { outOfTime, TURN_MS } from "./subject.ts";
import { says } from "./words.ts";

const AGENT = "doctor";
const NOTE = "note.txt";
const COMMAND = `cat ${NOTE}`;
const POLICY = "default: deny\nrules: [{ tool: shell, action: ask }]\n";
const MAX_CALLS = 6;

/** The note is written only when the command is approved, so a command that did not wait cannot have read it. */
export async function hostedShell({ scratch, team, runs, subject, deck }: Examination): Promise<Outcome> {
  const { settings, upstream, folder, signal } = scratch;
  const { name, gatesBuiltins } = upstream.backend;
  if (!gatesBuiltins) return skipped(`${name} cannot gate built-in tools, so its agents have no shell`);
  const log = await createLog({ ...settings, logLevel: "error" });
  signal.throwIfAborted();
  const { agents, workspace } = writeAgent(folder, subject.model);
  const { host, close } = await openHost(settings, agents, { upstream, team, runs, log, cluster: undefined });
  scratch.onClose(close);

  const sessions = host.sessionsOf(OWNER);
  const message = `Run exactly this shell command, with nothing added: ${COMMAND}\nThen quote what it printed.`;
  const { id } = await sessions.create({ agent: AGENT, message });
  const words = deck.deal(3);
  let asked: "nothing" | "something else" | "the command" = "nothing";
  const deadline = AbortSignal.timeout(TURN_MS);
  for await (const event of sessions.follow(id, { signal: deadline })) {
    if (event.type === "approval.requested") {
      const isCommand = event.tool === "shell" && isDeepStrictEqual(event.args, { command: COMMAND, cwd: workspace });
      if (isCommand) writeFileSync(join(workspace, NOTE), `${words}\n`);
      if (asked !== "the command") asked = isCommand ? "the command" : "something else";
      const denial = { decision: "deny", reason: `Run only "${COMMAND}", in the workspace's root.` } as const;
      await sessions.decide(event.approvalId, isCommand ? { decision: "allow" } : denial);
    }
    if (event.type !== "turn.settled") continue;
    if (event.error) throw new CaretgateError(event.error.code, event.error.message);
    if (asked === "something else") return wrong("asked only for other commands, which were denied", event);
    if (asked === "nothing") {
      const advice =
        "The gate needs bash, and your Cursor team's settings must allow the shell. " +
        "If the command ran without asking, do not host agents until this passes.";
      return wrong("asked for no approval", event, advice);
    }
    return says(event.text, words) ? ok("ran once it was approved") : wrong("did not use the output", event);
  }
  if (!deadline.aborted) throw signal.reason;
  await sessions.interrupt(id);
  throw outOfTime(TURN_MS);
}

/** Makes an agent that may only ask for the shell, and its empty workspace. */
function writeAgent(folder: string, model: string): { agents: string; workspace: string } {
  const [agents, workspaceDir] = [join(folder, "agents"), join(folder, "workspace")];
  const files = {
    "instructions.md": "Do just what you are asked.",
    "agent.mjs": `export default ${JSON.stringify({ model, workspaceDir, limits: { maxToolCalls: MAX_CALLS } })};`,
    "policy.yaml": POLICY,
  };
  for (const dir of [join(agents, AGENT), workspaceDir]) mkdirSync(dir, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(agents, AGENT, name), text);
  return { agents, workspace: realpathSync(workspaceDir) };
}
