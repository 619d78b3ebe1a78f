// The probes of the ways in which a conversation goes on.
import { commandLine } from "../../../core/advice.ts";
import { textPart } from "../../../core/transcript.ts";
import { estimateText } from "../../../core/usage.ts";
import { failed, note, type Outcome, ok, REPORT_IT, skipped } from "../finding.ts";
import { type Examination, user, wrong } from "./probe.ts";
import { READ_LABEL } from "./tools.ts";
import { filler, says } from "./words.ts";

/** Enough for two parts. */
const LONG_BYTES = 900_000;
const LOAD_MS = 10 * 60_000;

export async function checkpoint(examination: Examination): Promise<Outcome> {
  const { subject, deck } = examination;
  const [before, after] = [deck.deal(3), deck.deal(3)];
  const { past: from } = await subject.ask({ messages: [user(`My boat is named "${before}". Reply with OK.`)] });
  if (!from) return failed("none was given", REPORT_IT);
  const reply = await subject.ask({ from, messages: [user(`My bicycle is named "${after}". What is my boat named?`)] });
  if (reply.wasRebuilt) return refused("Follow-ups");
  if (!says(reply.text, before)) return wrong("the follow-up lost the history", reply);
  examination.branch = { from, before, after };
  return ok("a follow-up knew the history");
}

export async function fork({ scratch, subject, branch }: Examination): Promise<Outcome> {
  if (scratch.upstream.backend.name === "acp") return note("acp cannot fork, and rebuilds instead");
  if (!branch) return skipped("needs a checkpoint");
  const reply = await subject.ask({
    from: branch.from,
    messages: [user("List the name of every vehicle of mine that I have told you about in this conversation.")],
  });
  if (reply.wasRebuilt) return refused("Regenerated answers and branches");
  if (says(reply.text, branch.after)) return wrong("saw the other branch", reply);
  return says(reply.text, branch.before) ? ok("knew only its own branch") : wrong("lost the history", reply);
}

export async function rebuild({ subject, deck }: Examination): Promise<Outcome> {
  const [boat, box, label] = [deck.deal(3), deck.deal(1), deck.deal(3)];
  const call = { id: "call_1", name: READ_LABEL.name, input: { box } };
  const reply = await subject.ask({
    messages: [
      user(`My boat is named "${boat}". Read the label of the box "${box}".`),
      { role: "assistant", text: "", calls: [call] },
      { role: "tool", callId: call.id, content: [textPart(label)], isError: false },
      { role: "assistant", text: "I have read it.", calls: [] },
      user("Without calling a tool again: what is my boat named, and what did the label say?"),
    ],
    offer: { tools: [READ_LABEL], answer: () => "The box has gone. Use the earlier result." },
  });
  if (!says(reply.text, boat)) return wrong("lost an earlier message", reply);
  return says(reply.text, label) ? ok("knew a message and a tool result") : wrong("lost a tool result", reply);
}

/** The history is one message, since `direct` loads in parts only what it cannot send message by message. */
export async function longHistory({ options, subject, deck }: Examination): Promise<Outcome> {
  if (!options.longHistory) return skipped("is dear, so it needs --long-history");
  const names = { boat: deck.deal(2), bicycle: deck.deal(2), van: deck.deal(2) };
  const log = Object.entries(names)
    .map(([vehicle, name]) => `My ${vehicle} is named "${name}".`)
    .join(`\n${filler(LONG_BYTES / 2)}\n`);
  const text = `${log}\nList the name of every vehicle of mine.`;
  const larger = `Name a model with a larger context, as in --model "claude-opus-4-6[1m]". "${commandLine("models")}" lists the windows.`;
  if (estimateText(text) > (await subject.admit()).window.limit) {
    return failed("does not fit this model's window, so it was not sent", larger);
  }
  const reply = await subject.ask({ messages: [user(text)], extraMs: LOAD_MS });
  if (Object.values(names).every((name) => says(reply.text, name))) return ok("knew its start, middle and end");
  const advice = "Set models.contextWindows to 190000 for this model, so that clients compact such a history.";
  return wrong("lost a part of it", reply, advice);
}

function refused(what: string): Outcome {
  const remedy = `${what} still work, but each one sends the whole history again.\n${REPORT_IT}`;
  return failed("Cursor refused the checkpoint, so the history was rebuilt", remedy);
}
