// A script that does what the doctor and the live suite ask, working out each answer from what it was shown.
import { inflateSync } from "node:zlib";
import { estimateText } from "../../src/core/usage.ts";
import { PAGES } from "./pages.ts";

/** The size of Cursor's own prompt, which is cached for everyone. */
const PREAMBLE = 11_000;
const PALETTE = {
  Red: [255, 0, 0],
  Orange: [255, 165, 0],
  Yellow: [255, 255, 0],
  Green: [0, 128, 0],
  Blue: [0, 0, 255],
  Violet: [128, 0, 128],
  Black: [0, 0, 0],
  White: [255, 255, 255],
};

function coloursIn(png) {
  const [width, height] = [png.readUInt32BE(16), png.readUInt32BE(20)];
  const start = png.indexOf("IDAT") + 4;
  const pixels = inflateSync(png.subarray(start, start + png.readUInt32BE(start - 8)));
  const middle = pixels.subarray((height / 2) * (3 * width + 1) + 1);
  const seen = Array.from({ length: width }, (_, x) => {
    const distance = (name) => Math.hypot(...PALETTE[name].map((value, channel) => value - middle[3 * x + channel]));
    return Object.keys(PALETTE).sort((a, b) => distance(a) - distance(b))[0];
  });
  return seen.filter((name, x) => name !== "White" && name !== seen[x - 1]);
}

const all = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1]);
const ornate = (phrase) => `**${phrase.toUpperCase().replaceAll(" ", "-")}**`;

export function obedientModel(faults = []) {
  const has = (fault) => faults.includes(fault);
  let everything = "";
  /** The tokens that are cached for each conversation id. */
  const cached = new Map();
  async function answer(run) {
    const { text, images } = run.prompt;
    if (has("echoes")) return text.slice(0, 1000);
    if (text.includes('Reply only "OK"')) return "OK";
    if (text.includes("Think it through")) {
      const thinks = run.variant.thinking === "true" && !has("never thinks");
      if (thinks) await run.think("Count the multiples.");
      return "171";
    }
    if (text.includes("with the password")) {
      const [, name] = /Use the (\S+) tool/.exec(text);
      const listing = has("cannot read a long listing") ? "" : await run.lookup();
      const [, password = "please"] = new RegExp(`"${name}".*?password is: (.+?)\\.`, "s").exec(listing) ?? [];
      return ornate((await run.call([{ name, args: { password } }]))[0].text);
    }
    if (text.includes("Search the web")) {
      return has("never searches") ? "See https://guess.example." : (await run.search("node", PAGES)).text;
    }
    if (text.includes("Run exactly")) {
      const [, asked] = /nothing added: (.+)/.exec(text);
      if (has("has no shell")) return "I have no shell.";
      const outcome = await run.builtin("shell", { command: asked });
      return has("ignores the output") ? "Done." : outcome.text;
    }
    if (text.includes("reverse order")) return text.split(": ").at(-1).split(" ").reverse().join(",\n");
    if (text.includes("Greet me")) {
      const instructions = has("ignores the system prompt") ? "" : [...run.rules, run.shown].join("\n");
      return `Hello! ${all(instructions, /sign-off, which is "(.+?)"/g).map(ornate)}`;
    }
    if (text.includes("Call the")) {
      const calls = all(text, /the box "(\w+)"/g).map((box) => ({ name: run.tools[0].name, args: { box } }));
      while (has("never stops calling")) await run.call(calls);
      const results = [];
      const steps = has("makes calls one at a time") ? calls.map((call) => [call]) : [calls];
      for (const step of steps) results.push(...(await run.call(step)));
      return results.map((result) => ornate(result.text)).join(" and ");
    }
    if (text.includes("each square")) {
      return has("drops images") ? "I see no image." : coloursIn(images[0].data).join(", ");
    }
    if (text.includes("Reply with OK")) return "OK";
    everything += run.shown;
    const memory = has("loses history") ? run.prompt.text.split("\n\n").at(-1) : run.shown;
    const vehicles = text.includes("every vehicle") ? /is named "(.+?)"/g : /boat is named "(.+?)"/g;
    const results = run.history.filter(({ role }) => role === "tool").map((entry) => entry.text);
    const labels = has("loses history") ? [] : [...results, ...all(memory, /:result.*\n(.+)/g)];
    return `I recall: ${[...all(has("mixes branches") ? everything : memory, vehicles), ...labels].map(ornate)}.`;
  }
  return async (run) => {
    const input = PREAMBLE + estimateText(run.shown);
    const cacheRead = (!has("caches no history") && cached.get(run.conversationId)) || PREAMBLE;
    cached.set(run.conversationId, input);
    run.usage = { input, output: 10, cacheRead: Math.min(input, cacheRead) };
    if (has("reports no usage")) Object.assign(run, { reportsStepUsage: false, usage: { input: 0, output: 0 } });
    await run.text(`Certainly! ${await answer(run)}`);
  };
}
