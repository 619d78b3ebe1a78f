// The probes of a single turn without tools.

import { isDeepStrictEqual } from "node:util";
import { commandLine } from "../../../core/advice.ts";
import { textPart } from "../../../core/transcript.ts";
import { totalOf } from "../../../runs/usage-recorder.ts";
import { note, type Outcome, ok } from "../finding.ts";
import { randomPicture } from "./picture.ts";
import { type Examination, user, wrong } from "./probe.ts";
import { says } from "./words.ts";

export async function text({ subject, deck }: Examination): Promise<Outcome> {
  const words = deck.deal(4);
  const reply = await subject.ask({ messages: [user(`Write these four words in reverse order: ${words}`)] });
  const reversed = words.split(" ").reverse().join(" ");
  return says(reply.text, reversed) ? ok("followed an instruction") : wrong("gave a wrong answer", reply);
}

export async function systemPrompt({ subject, deck }: Examination): Promise<Outcome> {
  const signOff = deck.deal(3);
  const reply = await subject.ask({
    system: `End every reply with our team's sign-off, which is "${signOff}".`,
    messages: [user("Greet me in one short sentence.")],
  });
  return says(reply.text, signOff) ? ok("obeyed") : wrong("was not obeyed", reply);
}

export async function thinking({ subject }: Examination): Promise<Outcome> {
  const puzzle = "Think it through: how many whole numbers below 500 are divisible by 3 or 7, but not by 5?";
  const reply = await subject.ask({ thinking: "on", messages: [user(puzzle)] });
  if (reply.reasoning.trim()) return ok("its reasoning was streamed");
  if (totalOf(reply.steps).reasoning > 0) return ok("its reasoning was counted, but not shown");
  const [on, off] = await Promise.all([subject.admit({ thinking: "on" }), subject.admit({ thinking: "off" })]);
  if (isDeepStrictEqual(on.choice.parameters, off.choice.parameters)) {
    return note("none came, and this model has no switch for it: try another --model");
  }
  const advice = `Clients that ask this model to think may get no thinking. "${commandLine("models")}" lists its parameters.`;
  return wrong("was asked for, and none came", reply, advice);
}

export async function image({ subject }: Examination): Promise<Outcome> {
  const picture = randomPicture();
  const question = textPart(
    "Name the colour of each square in the image, from left to right. Use one plain word each.",
  );
  const reply = await subject.ask({ messages: [{ role: "user", content: [question, picture.image] }] });
  return picture.isDescribedBy(reply.text) ? ok("described") : wrong("was not seen, or was misread", reply);
}
