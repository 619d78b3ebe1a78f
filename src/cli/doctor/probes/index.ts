import { runsOf, teamOf } from "../../../app/upstream.ts";
import { causeOf, type Finding, type Outcome, ok, skipped, upstreamFailure } from "../finding.ts";
import { inTime, type Scratch } from "../scratch.ts";
import { checkpoint, fork, longHistory, rebuild } from "./history.ts";
import { hostedShell } from "./hosted-shell.ts";
import { type Examination, isFinal, type LiveOptions, type Probe } from "./probe.ts";
import { image, systemPrompt, text, thinking } from "./prompt.ts";
import { webSearch } from "./search.ts";
import { Subject } from "./subject.ts";
import { manyTools, parallelCalls, parkedCall, toolCall } from "./tools.ts";
import { cacheReads, usage } from "./usage.ts";
import { Deck } from "./words.ts";

export type { LiveOptions };

const STALL_MS = 60_000;

/** These run one after another, while the parked call waits. */
const IN_TURN: Readonly<Record<string, Probe>> = {
  "System prompt": systemPrompt,
  Thinking: thinking,
  Image: image,
  "Tool call": toolCall,
  "Parallel calls": parallelCalls,
  "Many tools": manyTools,
  "Web search": webSearch,
  Checkpoint: checkpoint,
  Fork: fork,
  Rebuild: rebuild,
  "Cache reads": cacheReads,
  "Hosted shell": hostedShell,
  "Long history": longHistory,
};

export function costOf({ parkMs, longHistory }: LiveOptions): string {
  const cost = `--live will spend a few requests on your Cursor account: about 15 short turns. One waits for ${parkMs / 1000} s.`;
  return longHistory ? `${cost}\n--long-history adds two long turns, with about 450,000 input tokens in all.` : cost;
}

export async function runProbes(scratch: Scratch, options: LiveOptions): Promise<Finding[]> {
  const stop = new AbortController();
  const examination = prepare(scratch, options, AbortSignal.any([scratch.signal, stop.signal]));
  const { subject } = examination;
  let model: string;
  try {
    model = (await inTime(subject.admit())).choice.model.id;
  } catch (caught) {
    return [{ check: "Live probes", ...upstreamFailure("cannot use the model", caught) }];
  }

  const outcomeOf = async (check: string, probe: Probe): Promise<Outcome> => {
    if (stop.signal.aborted) return skipped("not tried after that failure");
    if (process.stderr.isTTY) console.error(`Trying: ${check}`);
    try {
      return await probe(examination);
    } catch (caught) {
      if (stop.signal.aborted) return skipped("given up after that failure");
      if (subject.turns.length === 0 || isFinal(caught)) stop.abort();
      return upstreamFailure("the request failed", caught);
    }
  };
  const run = async (check: string, probe: Probe): Promise<Finding> => ({ check, ...(await outcomeOf(check, probe)) });

  const findings = [{ check: "Model", ...ok(model) }, await run("Text", text)];
  const parked = run("Parked call", parkedCall);
  for (const [check, probe] of Object.entries(IN_TURN)) findings.push(await run(check, probe));
  if (process.stderr.isTTY && examination.runs.count().parked > 0) console.error("Waiting for the parked call");
  return [...findings, await parked, await run("Usage", usage)];
}

function prepare(scratch: Scratch, options: LiveOptions, signal: AbortSignal): Examination {
  const { settings, upstream } = scratch;
  // A model may take long to read a long history.
  const stallTimeout = options.longHistory ? settings.stallTimeout : Math.min(settings.stallTimeout, STALL_MS);
  const onTrouble = (caught: unknown): void => console.error(`The doctor's own database failed: ${causeOf(caught)}`);
  const team = teamOf(upstream);
  const sinks = { ledger: upstream.store.ledger, onTrouble };
  const runs = runsOf({ ...settings, stallTimeout }, upstream, team, { sinks });
  scratch.onClose(() => team.close());
  scratch.onClose(() => runs.close());
  return { options, scratch, team, runs, subject: new Subject(runs, options.model, signal), deck: new Deck() };
}
