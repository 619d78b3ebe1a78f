// A session whose log is larger than the heap of the gateway that serves it.
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { restartable } from "../support/restartable.ts";

const RESULTS = 3000;
const PAGE_BYTES = 8_000_000;
/** 90 kB, of which some characters take several bytes, and some are escaped. */
const OUTPUT = `é"\n${"x".repeat(84)}`.repeat(1000);

/** Adds the calls to a turn that waits, as if its agent had made them. */
function addResults(file, { id, turnId }) {
  using db = new DatabaseSync(file, { timeout: 5000 });
  const insert = db.prepare("insert into events (session_id, seq, at, body) values (?, ?, 0, ?)");
  db.exec("begin immediate");
  let seq = db.prepare("select last_seq from sessions where id = ?").get(id).last_seq;
  for (let n = 0; n < RESULTS; n++) {
    const callId = `call_${n}`;
    insert.run(id, ++seq, JSON.stringify({ type: "tool.started", callId, tool: "read", args: { n }, turnId }));
    insert.run(id, ++seq, JSON.stringify({ type: "tool.finished", callId, output: OUTPUT, isError: false, turnId }));
  }
  db.prepare("update sessions set last_seq = ? where id = ?").run(seq, id);
  db.exec("commit");
}

test("a log of 270 MB is settled, paged both ways, followed and continued on a heap of 200 MB", async () => {
  const { api, env } = await restartable(
    async (run) => {
      if (run.shown.includes("Gather") && !run.shown.includes("ask_user"))
        await run.call([{ name: "ask_user", args: { question: "More?" } }]);
      run.text("OK");
    },
    { "worker/agent.ts": "export default { askUser: true }" },
    { NODE_OPTIONS: "--max-old-space-size=200" },
  );
  const turn = await api.start("worker", "Gather");
  await api.event(turn, "question.asked");
  addResults(join(env.CARETGATE_DATA_DIR, "caretgate.db"), turn);
  await api.post(`/v1/sessions/${turn.id}/interrupt`);
  const { lastSeq } = await api.session(turn);

  const path = `/v1/sessions/${turn.id}/events`;
  async function page(query) {
    const bytes = Buffer.from(await (await api.request("GET", `${path}?${query}`)).arrayBuffer());
    const { events, hasMore } = JSON.parse(bytes.toString());
    expect(bytes.length).toBeLessThanOrEqual(PAGE_BYTES);
    return { numbers: events.map(({ seq }) => seq), hasMore, size: bytes.length };
  }
  const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

  const forwards = [];
  for (let hasMore = true; hasMore; ) {
    const next = await page(`after=${forwards.length}`);
    forwards.push(...next.numbers);
    ({ hasMore } = next);
    if (hasMore) expect(next.size).toBeGreaterThan(PAGE_BYTES - 200_000);
  }
  expect([forwards, lastSeq > 2 * RESULTS]).toEqual([range(1, lastSeq), true]);

  const tail = await page("tail=true");
  const earlier = await page(`before=${tail.numbers[0]}`);
  expect([...earlier.numbers, ...tail.numbers]).toEqual(range(earlier.numbers[0], lastSeq));
  expect(await page("tail=true&limit=2")).toMatchObject({ numbers: [lastSeq - 1, lastSeq], hasMore: true });
  expect(await page("before=3&limit=2")).toMatchObject({ numbers: [1, 2], hasMore: false });
  expect(await page(`after=${lastSeq}`)).toMatchObject({ numbers: [], hasMore: false });

  const { body } = await api.request("GET", path, undefined, { headers: { accept: "text/event-stream" } });
  let [followed, recent] = [0, ""];
  for await (const chunk of body) {
    followed += chunk.length;
    recent = recent.slice(-20) + Buffer.from(chunk).toString("latin1");
    if (recent.includes(`id: ${lastSeq}\n`)) break;
  }
  expect(followed).toBeGreaterThan(RESULTS * 90_000);

  expect(await api.send(turn, "Go on", { wait: true })).toMatchObject({ outcome: "completed", answer: "OK" });
});
