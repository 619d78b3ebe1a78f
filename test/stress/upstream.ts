import assert from "node:assert/strict";
import { DIALECTS, user } from "../support/dialects.ts";
import { ask, besideBystander, Chat, everyKindOfChat, typeOfError } from "./chat.ts";
import { randomFor, times } from "./random.ts";
import { eventually } from "./rig.ts";
import { flood, floodDelta } from "./words.ts";

const envelope = (flags, payload) => String.fromCharCode(flags, 0, 0, 0, payload.length) + payload;

const GARBAGE = [
  "",
  "\0\0",
  "\0\x7f\x7f\x7f\x7f and no more",
  envelope(0, "\x0a\x7f cut short"),
  envelope(0, "\x0f\x0f\x0f"),
  envelope(1, "not gzip"),
  envelope(2, "not JSON"),
  envelope(2, '{"error":{"code":7,"details":[null]}}'),
  envelope(2, "{}"),
];

export async function garbage(rig, { seed }) {
  await rig.start();
  const random = randomFor(seed, "garbage");
  const noise = () => String.fromCharCode(...times(40, () => random.below(128)));
  const bodies = [...GARBAGE, ...times(6, () => envelope(0, noise()))];
  for (const body of bodies) {
    await besideBystander(rig, async () => {
      await rig.simulator("refuseNext", { status: 200, contentType: "application/connect+proto", body, times: 3 });
      const asked = new Chat(rig, random.pick(DIALECTS)).ask({ stream: random.chance(0.5) });
      await assert.rejects(asked, (error) => Boolean(typeOfError(error)));
      await rig.simulator("misbehave", 0);
    });
  }
  await everyKindOfChat(rig);
  return `${bodies.length} broken replies each failed only their own request`;
}

/** Frames that arrive for a cancelled stream count against the connection that it shares with other runs. */
export async function cancels(rig, { waves, clients }) {
  await rig.start();
  const leaveEarly = async () => {
    const body = { model: "sim-plain", stream: true, ...DIALECTS[0].body([user(flood("left", 5000, 10))], {}) };
    const response = await rig.fetch(DIALECTS[0].path, body);
    let text = "";
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      text += chunk;
      if (text.includes(floodDelta("left", 0, 10))) return;
    }
    assert.fail(`A stream gave ${response.status} ${text}`);
  };
  for (let wave = 0; wave < waves; wave++) await besideBystander(rig, () => Promise.all(times(clients, leaveEarly)));
  const { text } = await ask(rig, DIALECTS[0], [user(flood("whole", 100))]);
  assert.equal(text, times(100, (index) => floodDelta("whole", index)).join(""));
  await eventually(async () => assert.equal((await rig.levels()).upstreamRuns, 0));
  return `${waves * clients} runs cancelled in full flow harmed no other`;
}
