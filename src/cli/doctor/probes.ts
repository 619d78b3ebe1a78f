// Each probe's answer is random, and reaches the model only by the feature that is being tried.
import type { Checkpoint } from "../../core/backend.ts";
import { CaretgateError, type ErrorCode } from "../../core/error.ts";
import { type Message, type Tool, type ToolCall, textPart } from "../../core/transcript.ts";
import { addUsage, NO_USAGE } from "../../core/usage.ts";
import { type Finding, failed, note, type Outcome, ok, REPORT_IT, skipped, upstreamFailure } from "./finding.ts";
import { randomPicture } from "./picture.ts";
import type { Reply, Subject } from "./subject.ts";
import { Deck, says } from "./words.ts";

interface Examination {
  readonly subject: Subject;
  readonly deck: Deck;
  /** A checkpoint that has been continued once: what was said before it, and what was said after. */
  branch?: { readonly from: Checkpoint; readonly before: string; readonly after: string };
}

const PROBES: Readonly<Record<string, (examination: Examination) => Promise<Outcome>>> = {
  Text: text,
  "System prompt": systemPrompt,
  "Tool call": (examination) => toolCalls(examination, 1),
  "Parallel calls": (examination) => toolCalls(examination, 2),
  Checkpoint: checkpoint,
  Fork: fork,
  Rebuild: rebuild,
  Image: image,
  Usage: usage,
};

/** After one of these, further probes would fail in the same way. */
const FINAL: readonly ErrorCode[] = ["unauthenticated", "quota", "rate_limited"];
const QUOTE_LENGTH = 200;

const READ_LABEL: Tool = {
  name: "read_label",
  description: "Gives the words on the label of one box.",
  inputSchema: {
    type: "object",
    properties: { box: { type: "string", description: "The name of the box." } },
    required: ["box"],
  },
};

export async function runProbes(subject: Subject): Promise<Finding[]> {
  const examination: Examination = { subject, deck: new Deck() };
  const findings: Finding[] = [];
  let stopped: Outcome | undefined;
  for (const [check, probe] of Object.entries(PROBES)) {
    if (!stopped && process.stderr.isTTY) console.error(`Trying: ${check}`);
    try {
      findings.push({ check, ...(stopped ?? (await probe(examination))) });
    } catch (caught) {
      findings.push({ check, ...upstreamFailure("the request failed", caught) });
      const isFinal = subject.turns.length === 0 || FINAL.includes(CaretgateError.from(caught).code);
      if (isFinal) stopped = skipped("not tried after that failure");
    }
  }
  return findings;
}

async function text({ subject, deck }: Examination): Promise<Outcome> {
  const words = deck.deal(4);
  const reply = await subject.ask({ messages: [user(`Write these four words in reverse order: ${words}`)] });
  const reversed = words.split(" ").reverse().join(" ");
  return says(reply.text, reversed) ? ok("followed an instruction") : wrong("gave a wrong answer", reply);
}

async function systemPrompt({ subject, deck }: Examination): Promise<Outcome> {
  const signOff = deck.deal(3);
  const reply = await subject.ask({
    system: `End every reply with our team's sign-off, which is "${signOff}".`,
    messages: [user("Greet me in one short sentence.")],
  });
  return says(reply.text, signOff) ? ok("obeyed") : wrong("was not obeyed", reply);
}

async function toolCalls({ subject, deck }: Examination, together: 1 | 2): Promise<Outcome> {
  const boxes = Array.from({ length: together }, () => ({ name: deck.deal(1), label: deck.deal(3) }));
  const boxOf = ({ input }: ToolCall): (typeof boxes)[number] | undefined =>
    boxes.find(({ name }) => typeof input.box === "string" && says(input.box, name));
  const names = boxes.map(({ name }) => `the box "${name}"`).join(" and for ");
  const how = together === 1 ? "" : " Make both calls at once, in parallel, without waiting for either result.";
  const reply = await subject.ask({
    messages: [user(`Call the ${READ_LABEL.name} tool for ${names}.${how} Then quote what it gave you.`)],
    offer: { tool: READ_LABEL, together, answer: (call) => boxOf(call)?.label ?? "There is no such box." },
  });

  const asksForAll = (calls: readonly ToolCall[]): boolean => boxes.every((box) => calls.map(boxOf).includes(box));
  if (reply.rounds.length === 0) return wrong("made no call", reply);
  if (!asksForAll(reply.rounds.flat())) return wrong("did not make the calls asked for", reply);
  if (!reply.rounds.some(asksForAll)) return wrong("made the calls one at a time", reply);
  if (!boxes.every(({ label }) => says(reply.text, label))) return wrong("did not use a result", reply);
  return ok(together === 1 ? "called, and used the result" : "two at once, and used both results");
}

async function checkpoint(examination: Examination): Promise<Outcome> {
  const { subject, deck } = examination;
  const [before, after] = [deck.deal(3), deck.deal(3)];
  const { checkpoint: from } = await subject.ask({ messages: [user(`My boat is named "${before}". Reply with OK.`)] });
  if (!from) return failed("none was given", REPORT_IT);
  const reply = await subject.ask({ from, messages: [user(`My bicycle is named "${after}". What is my boat named?`)] });
  if (!says(reply.text, before)) return wrong("the follow-up lost the history", reply);
  examination.branch = { from, before, after };
  return ok("a follow-up knew the history");
}

async function fork({ subject, branch }: Examination): Promise<Outcome> {
  if (subject.backend.name === "acp") return note("acp cannot fork, and rebuilds instead");
  if (!branch) return skipped("needs a checkpoint");
  const reply = await subject.ask({
    from: branch.from,
    messages: [user("List the name of every vehicle of mine that I have told you about in this conversation.")],
  });
  if (says(reply.text, branch.after)) return wrong("saw the other branch", reply);
  return says(reply.text, branch.before) ? ok("knew only its own branch") : wrong("lost the history", reply);
}

async function rebuild({ subject, deck }: Examination): Promise<Outcome> {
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
    offer: { tool: READ_LABEL, together: 1, answer: () => "The box has gone. Use the earlier result." },
  });
  if (!says(reply.text, boat)) return wrong("lost an earlier message", reply);
  return says(reply.text, label) ? ok("knew a message and a tool result") : wrong("lost a tool result", reply);
}

async function image({ subject }: Examination): Promise<Outcome> {
  const picture = randomPicture();
  const question = textPart(
    "Name the colour of each square in the image, from left to right. Use one plain word each.",
  );
  const reply = await subject.ask({ messages: [{ role: "user", content: [question, picture.image] }] });
  return picture.isDescribedBy(reply.text) ? ok("described") : wrong("was not seen, or was misread", reply);
}

async function usage({ subject: { backend, turns } }: Examination): Promise<Outcome> {
  if (backend.name === "acp") return note("acp reports none, so it is estimated");
  const bills = turns.map((steps) => steps.map(({ billed = NO_USAGE }) => billed).reduce(addUsage, NO_USAGE));
  const missing = bills.filter(({ input, output }) => input === 0 || output === 0);
  if (missing.length > 0) {
    const remedy = `The ledger and the daily budget cannot be relied on.\n${REPORT_IT}`;
    return failed(`not reported for ${missing.length} of ${bills.length} turns`, remedy);
  }
  const { input, output } = bills.reduce(addUsage);
  return ok(`${input} tokens in and ${output} out, over ${bills.length} turns`);
}

function user(text: string): Message {
  return { role: "user", content: [textPart(text)] };
}

function wrong(summary: string, { text }: Reply): Outcome {
  return failed(summary, `The model said: ${JSON.stringify(text.slice(0, QUOTE_LENGTH))}\n${REPORT_IT}`);
}
