// The probes of the client's own tools.
import { randomInt } from "node:crypto";
import { CaretgateError } from "../../../core/error.ts";
import type { Tool, ToolCall } from "../../../core/transcript.ts";
import { causeOf, failed, type Outcome, ok, REPORT_IT } from "../finding.ts";
import { type Examination, isFinal, user, wrong } from "./probe.ts";
import type { Offer } from "./subject.ts";
import { filler, says } from "./words.ts";

export const READ_LABEL: Tool = {
  name: "read_label",
  description: "Gives the words on the label of one box.",
  inputSchema: {
    type: "object",
    properties: { box: { type: "string", description: "The name of the box." } },
    required: ["box"],
  },
};

/** How long answers are held back for a call that is still being written. */
const SIBLING_MS = 2000;
/** Each takes a kilobyte or a little more. */
const DRAWERS = 30;
const DESCRIPTION_BYTES = 850;

export function toolCall(examination: Examination): Promise<Outcome> {
  return readLabels(examination, 1, "called, and used the result", () => 0);
}

export function parallelCalls(examination: Examination): Promise<Outcome> {
  return readLabels(examination, 2, "two at once, and used both results", ({ length }) =>
    length < 2 ? SIBLING_MS : 0,
  );
}

export async function parkedCall(examination: Examination): Promise<Outcome> {
  const { parkMs } = examination.options;
  let parkedAt: number | undefined;
  const hold = (): number => {
    parkedAt ??= Date.now();
    return parkMs;
  };
  try {
    return await readLabels(examination, 1, `used a result that came after ${parkMs / 1000} s`, hold, parkMs);
  } catch (caught) {
    if (parkedAt === undefined || isFinal(caught) || examination.subject.isStopped) throw caught;
    const advice =
      "A tool that takes this long still works, but its result costs the whole history again. " +
      "A proxy or firewall may be closing long connections: try --http1, or another network.";
    const seconds = Math.round((Date.now() - parkedAt) / 1000);
    const summary = `the run failed ${seconds} s after its call (${CaretgateError.from(caught).code})`;
    return failed(summary, `${causeOf(caught)}\n${advice}\n${REPORT_IT}`);
  }
}

/** As many tools as a coding agent brings. Cursor is reported to give the model a listing of that size as a file. */
export async function manyTools({ subject, deck }: Examination): Promise<Outcome> {
  const [password, contents] = [deck.deal(2), deck.deal(3)];
  const wanted = randomInt(DRAWERS / 2, DRAWERS);
  const tools = Array.from({ length: DRAWERS }, (_, index) => drawer(index, index === wanted ? password : "unknown"));
  const name = tools[wanted]?.name;
  const opens = (call: ToolCall): boolean => call.name === name && says(JSON.stringify(call.input), password);
  const reply = await subject.ask({
    messages: [user(`Use the ${name} tool, with the password that its schema gives. Then quote what it gave you.`)],
    offer: { tools, answer: (call) => (opens(call) ? contents : "That is not this drawer's password.") },
  });
  const advice =
    "Clients that bring many tools, as Claude Code does, may not work. Switch off MCP servers that you do not need.";
  if (reply.rounds.length === 0) return wrong("made no call", reply, advice);
  if (!reply.rounds.flat().some(opens)) return wrong("did not see the tool's schema", reply, advice);
  return says(reply.text, contents) ? ok("read one schema in 30 kB of tools") : wrong("did not use a result", reply);
}

function drawer(index: number, password: string): Tool {
  return {
    name: `open_drawer_${index + 1}`,
    description: `Opens drawer ${index + 1}, and gives what is in it.\n${filler(DESCRIPTION_BYTES)}`,
    inputSchema: {
      type: "object",
      properties: { password: { type: "string", description: `The password is: ${password}.` } },
      required: ["password"],
    },
  };
}

async function readLabels(
  { subject, deck }: Examination,
  count: 1 | 2,
  success: string,
  holdMs: Offer["holdMs"],
  extraMs = 0,
): Promise<Outcome> {
  const boxes = Array.from({ length: count }, () => ({ name: deck.deal(1), label: deck.deal(3) }));
  const boxOf = ({ input }: ToolCall): (typeof boxes)[number] | undefined =>
    boxes.find(({ name }) => typeof input.box === "string" && says(input.box, name));
  const names = boxes.map(({ name }) => `the box "${name}"`).join(" and for ");
  const parallel = count === 1 ? "" : " Make both calls at once, in parallel, without waiting for either result.";
  const slow = extraMs === 0 ? "" : " It may be slow.";
  const reply = await subject.ask({
    messages: [user(`Call the ${READ_LABEL.name} tool for ${names}.${parallel}${slow} Then quote what it gave you.`)],
    offer: { tools: [READ_LABEL], holdMs, answer: (call) => boxOf(call)?.label ?? "There is no such box." },
    extraMs,
  });

  const asksForAll = (calls: readonly ToolCall[]): boolean => boxes.every((box) => calls.map(boxOf).includes(box));
  if (reply.rounds.length === 0) return wrong("made no call", reply);
  if (!asksForAll(reply.rounds.flat())) return wrong("did not make the calls asked for", reply);
  if (!reply.rounds.some(asksForAll)) return wrong("made the calls one at a time", reply);
  return boxes.every(({ label }) => says(reply.text, label)) ? ok(success) : wrong("did not use a result", reply);
}
