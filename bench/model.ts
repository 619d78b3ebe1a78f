// The simulator's process. Its model does what the prompt says, without any delay, and says what it was shown.
import { startSimulator } from "../src/simulator/index.ts";
import type { Order } from "./chat.ts";

/** A hosted agent's prompt has its instructions too. */
const ORDER = /\{"tag".*\}/;

const simulator = await startSimulator({
  record: false,
  async script(run) {
    const { tag, deltas = 0, steps = [] } = JSON.parse(ORDER.exec(run.prompt.text)?.[0] ?? "") as Order;
    let read = 0;
    for (const [step, of] of steps.entries()) {
      const paths = Array.from({ length: of }, (_, index) => `${tag}/${step}/${index}`);
      const results = await run.call(paths.map((path) => ({ name: "read_0", args: { path, of } })));
      read += results.filter(({ text }, index) => text.startsWith(`${paths[index]}\n`)).length;
    }
    const asked = run.history.filter(({ role }) => role === "user").length;
    await run.text(`${tag}: ${run.rules.length} rules, ${run.tools.length} tools, ${asked} asked, ${read} read.`);
    for (let index = 1; index < deltas; index++) await run.text(` ${index}`);
  },
});
console.log(`${simulator.url}/v1`);
