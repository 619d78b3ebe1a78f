import { sql } from "kysely";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Prices } from "../../src/accounts/prices.ts";
import { Store } from "../../src/store/store.ts";

const DAY = 86_400_000;
const SESSION = { id: "s", owner: "a", agent: "x", key: '"k"', title: '"t"', workspace: "/w", is_private: 1 };
export const ENTRY = {
  owner: "a",
  key_name: null,
  agent: null,
  client: "c",
  model: "m",
  is_fast: 0,
  conversation: null,
  way: "live",
  reason: null,
  outcome: "done",
  first_output_ms: null,
  duration_ms: 1,
  input_tokens: 3e9,
  output_tokens: 1,
  cache_read_tokens: 0,
  cache_write_tokens: 0,
  reasoning_tokens: 0,
  estimated: 1,
  count: 1,
  cost: null,
  cost_source: null,
  charged: null,
};

/** What every database must do. `newPlace` gives the options for an empty one. Returns the way to open a store. */
export function storeSuite(newPlace) {
  async function open(options = {}) {
    const place = options.file || options.url ? {} : await newPlace();
    const store = await Store.open({ keepContent: true, retentionMs: DAY, maxBytes: 1e6, ...place, ...options });
    onTestFinished(() => store.close());
    return store;
  }

  afterEach(() => vi.useRealTimers());

  test("a chain comes back oldest first, without its other branches, after reopening", async () => {
    const place = await newPlace();
    const archive = (await open(place)).archive("a");
    await archive.put("r1", undefined, { text: "one\0" });
    await archive.put("r2", "r1", { text: "two" });
    await archive.put("r3", "r1", { text: "three" });
    expect(await (await open(place)).archive("a").chain("r3")).toEqual([{ text: "one\0" }, { text: "three" }]);
  });

  test("a bookmark is moved by one request at a time, and goes with its session", async () => {
    const { sessions, bookmarks } = await open();
    await sessions.create(SESSION, async () => {});
    const first = { sessionId: "s", digest: "one", requestId: "r1", updatedAt: Date.now(), progress: { asked: "\0" } };
    await bookmarks.add(first);
    const rivals = ["r2", "r3"].map((requestId) => ({ ...first, digest: "two", requestId }));
    const moved = await Promise.all(rivals.map((to) => bookmarks.move("r1", to)));
    expect(moved.toSorted()).toEqual([false, true]);
    expect(await bookmarks.find(["one", "two"])).toEqual([rivals[moved.indexOf(true)]]);
    await sessions.delete("s");
    expect(await bookmarks.find(["two"])).toEqual([]);
  });

  test("another owner can neither read nor delete a response", async () => {
    const store = await open();
    await store.archive("a").put("r1", undefined, {});
    const other = store.archive("b");
    expect([await other.get("r1"), await other.chain("r1"), await other.delete("r1")]).toEqual([
      undefined,
      undefined,
      false,
    ]);
    expect(await store.archive("a").get("r1")).toEqual({});
  });

  test("a chain with a deleted link is not offered in part", async () => {
    const archive = (await open()).archive("a");
    await archive.put("r1", undefined, {});
    await archive.put("r2", "r1", {});
    expect(await archive.delete("r1")).toBe(true);
    expect([await archive.chain("r2"), await archive.get("r2")]).toEqual([undefined, {}]);
  });

  test("a chain is kept for the retention period after its last use", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const archive = (await open()).archive("a");
    await archive.put("r1", undefined, {});
    vi.advanceTimersByTime(0.9 * DAY);
    await archive.put("r2", "r1", {});
    vi.advanceTimersByTime(0.9 * DAY);
    expect(await archive.get("r1")).toEqual({});
    vi.advanceTimersByTime(0.2 * DAY);
    expect(await archive.get("r1")).toBeUndefined();
  });

  test("past the size cap, the least recently used go first", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const archive = (await open({ maxBytes: 10_000 })).archive("a");
    for (let i = 0; i < 30; i++) {
      await archive.put(`r${i}`, undefined, { text: "x".repeat(1000) });
      await archive.chain("r0");
      vi.advanceTimersByTime(1);
    }
    const kept = await Promise.all(["r0", "r1", "r20", "r29"].map(async (id) => (await archive.get(id)) !== undefined));
    expect(kept).toEqual([true, false, false, true]);
  });

  const storedBytes = async ({ db }) => {
    const { rows } = await sql`
      select (select coalesce(sum(octet_length(data)), 0) from blobs) + (select coalesce(sum(length(record)), 0) from responses) as bytes
    `.execute(db);
    return Number(rows[0].bytes);
  };

  /** Makes a response of each size, the oldest first, prunes, and gives the sizes of those that are left. */
  async function survivors(sizes, maxBytes) {
    vi.useFakeTimers({ toFake: ["Date"] });
    const place = await newPlace();
    const archive = (await open({ ...place, maxBytes: 1e9 })).archive("a");
    for (const [n, size] of sizes.entries()) {
      await archive.put(`r${n}`, undefined, { text: "x".repeat(size - 11) });
      vi.advanceTimersByTime(1);
    }
    await (await open({ ...place, maxBytes })).prune();
    const found = await Promise.all(sizes.map((_, n) => archive.get(`r${n}`)));
    return sizes.filter((_, n) => found[n]);
  }

  test.each([
    ["nothing goes while all fit", [300, 320, 380], [300, 320, 380]],
    ["only the oldest goes, if that is enough", [300, 200, 600], [200, 600]],
    ["a small one stays if a larger one must go anyway", [50, 500, 700], [50, 700]],
    ["one that cannot fit takes no other with it", [100, 200, 1100], [100, 200]],
  ])("at the size cap, %s", async (_, sizes, left) => {
    expect(await survivors(sizes, 1000)).toEqual(left);
  });

  test("a conversation that grows past the cap leaves the others, and none of its own rows", async () => {
    const store = await open();
    const archive = store.archive("a");
    await archive.put("other", undefined, { text: "x".repeat(50_000) });
    for (let n = 0; n < 48; n++) await archive.put(`r${n}`, n ? `r${n - 1}` : undefined, { text: "x".repeat(20_000) });
    await store.prune();
    expect([await archive.chain("r47"), await storedBytes(store)]).toEqual([undefined, 50_011]);
  });

  test("what a chain repeats is stored once, and goes with the last response that has it", async () => {
    const store = await open();
    const archive = store.archive("a");
    const tools = ["é\0".repeat(10_000)];
    for (const n of [1, 2, 3]) await archive.put(`r${n}`, `r${n - 1}`, { n }, { tools, short: n });
    expect(await storedBytes(store)).toBeLessThan(81_000);
    await Promise.all([archive.delete("r1"), archive.delete("r3")]);
    expect(await archive.get("r2")).toEqual({ n: 2, tools, short: 2 });
    await archive.delete("r2");
    expect(await storedBytes(store)).toBe(0);
  });

  test("a history that is sent whole each time is stored once, and outlives the responses that it repeats", async () => {
    const place = await newPlace();
    const store = await open(place);
    const archive = store.archive("a");
    const history = Array.from({ length: 8 }, (_, n) => `${n}\0`.padEnd(10_000, "x"));
    const record = (n) => ({ input: history.slice(0, n), n });
    for (let n = 1; n <= 8; n++) await archive.put(`r${n}`, undefined, record(n));
    const fork = { input: [...history.slice(0, 3), "fork"] };
    await archive.put("fork", undefined, fork);
    await archive.put("next", "r8", { input: ["next"] });
    expect(await storedBytes(store)).toBeLessThan(81_000);
    expect(await archive.get("r5")).toEqual({ n: 5 });
    for (const n of [1, 2, 3]) expect(await archive.chain(`r${n}`)).toEqual([record(n)]);

    for (const id of ["r3", "r1", "r7"]) await archive.delete(id);
    const reopened = (await open(place)).archive("a");
    expect(await Promise.all(["r2", "r3", "fork", "next"].map((id) => reopened.chain(id)))).toEqual([
      [record(2)],
      undefined,
      [fork],
      [record(8), { input: ["next"] }],
    ]);
    for (const id of ["r2", "r4", "r5", "r6", "r8", "fork", "next"]) await archive.delete(id);
    expect(await store.db.selectFrom("threads").select("bytes").execute()).toEqual([{ bytes: 0 }]);
  });

  test("a history does not rest on another owner's, or on a response that is being deleted", async () => {
    const store = await open();
    const archive = store.archive("a");
    await archive.put("r1", undefined, { input: [1] });
    await store.archive("b").put("theirs", undefined, { input: [1, 2] });
    await Promise.all([archive.delete("r1"), archive.put("r2", undefined, { input: [1, 2] })]);
    expect(await archive.chain("r2")).toEqual([{ input: [1, 2] }]);
    await store.db.deleteFrom("threads").where("owner", "=", "a").execute();
    expect(await store.archive("b").chain("theirs")).toEqual([{ input: [1, 2] }]);
  });

  test("a loop parses each record once, and still notices that another node has deleted one", async () => {
    const place = await newPlace();
    const archive = (await open(place)).archive("a");
    await archive.put("r1", undefined, { n: 1 });
    const [first] = await archive.chain("r1");
    await archive.put("r2", "r1", { n: 2 });
    const chain = await archive.chain("r2");
    expect(chain).toEqual([{ n: 1 }, { n: 2 }]);
    expect(chain[0]).toBe(first);
    await (await open(place)).archive("a").delete("r1");
    expect(await archive.chain("r2")).toBeUndefined();
  });

  test("a response that is deleted while the next is being made does not live on in that one's chain", async () => {
    const archive = (await open()).archive("a");
    await archive.put("r1", undefined, {});
    await archive.chain("r1");
    await archive.delete("r1");
    await archive.put("r2", "r1", {});
    expect(await archive.chain("r2")).toBeUndefined();
  });

  test("a conversation that has been left twice is deleted, unless it was used in between", async () => {
    const checkpoints = (await open()).checkpoints("one");
    const key = (name) => ({ digest: name, system: name });
    const save = (name, replaces) =>
      checkpoints.save(
        "a",
        { ...key(name), conversation: name, tokens: 1, replaces },
        { state: Uint8Array.of(1), blobs: new Map() },
      );
    await save("a");
    await save("b", "a");
    await checkpoints.find(key("a"));
    await save("c", "b");
    await save("d", "c");
    const left = await checkpoints.list(["a", "b", "c", "d"]);
    expect(left.map(({ conversation }) => conversation).sort()).toEqual(["a", "c", "d"]);
  });

  test("a checkpoint's bytes come back whole, with the blobs of earlier turns, and only in its own scope", async () => {
    const store = await open();
    const checkpoints = store.checkpoints("one");
    const bytes = Uint8Array.of(0, 255, 92, 0);
    const saved = (digest) => ({ digest, system: "s", conversation: "c", tokens: 7 });
    await checkpoints.save("a", saved("d1"), { state: Uint8Array.of(1), blobs: new Map([["b", bytes]]) });
    await checkpoints.save("a", saved("d2"), { state: bytes, blobs: new Map() });
    const { resume, ...found } = await checkpoints.find(saved("d2"));
    expect(found).toEqual({ ...saved("d2"), upstreamId: null });
    expect(await checkpoints.find(saved("d3"))).toBeUndefined();
    expect(await checkpoints.find({ digest: "d2", system: "t" })).toBe("other_system");
    expect([[...resume.state], [...(await resume.blob("b"))], await resume.blob("c")]).toEqual([
      [...bytes],
      [...bytes],
      undefined,
    ]);
    expect(await store.checkpoints("other").find(saved("d2"))).toBeUndefined();
  });

  test("a write that fails takes none of those that share its commit with it", async () => {
    const store = await open();
    const record = (id, at) => store.ledger.record({ ...ENTRY, id, at, model: id === "bad" ? null : "m" });
    const outcomes = await Promise.allSettled([record("1", 1), record("bad", 2), record("2", 3)]);
    expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    expect(await store.ledger.latest({}, 5)).toMatchObject([{ id: "2" }, { id: "1" }]);
  });

  test("writes keep their order from one commit to the next", async () => {
    const store = await open();
    const entry = { ...ENTRY, id: "last", at: 1000 };
    const backlog = Array.from({ length: 200 }, (_, at) => store.ledger.record({ ...ENTRY, id: String(at), at }));
    const first = store.ledger.record({ ...entry, outcome: "cancelled" });
    await new Promise(setImmediate);
    await Promise.all([store.ledger.record({ ...entry, estimated: 0 }), first, ...backlog]);
    expect(await store.ledger.latest({}, 1)).toMatchObject([{ id: "last", outcome: "done", estimated: 0 }]);
  });

  test("the ledger corrects an entry, and sums past 32 bits", async () => {
    const { ledger } = await open();
    const at = Date.now();
    for (const id of ["1", "2"]) await ledger.record({ ...ENTRY, id, at });
    await ledger.correct({ ...ENTRY, id: "1", at, estimated: 0 });
    const days = await ledger.usage.by(["day"], { since: 0 });
    const months = await ledger.usage.by(["month"], { since: 0 });
    expect(months.map(({ month }) => month)).toEqual([...new Set(days.map(({ day }) => day.slice(0, 7)))]);
    expect(await ledger.usage.by(["day", "model"], { since: 0 })).toMatchObject([
      { requests: 2, live: 2, inputTokens: 6e9, estimatedTokens: 3e9 + 1 },
    ]);
    const spent = (owner) => ledger.spending.since(0, { owner });
    expect([await spent("a"), await spent("b")]).toMatchObject([{ tokens: 6e9 + 2 }, { tokens: 0 }]);
    expect(await ledger.latest({ owner: "a" }, 5, { at, id: "2" })).toMatchObject([{ id: "1", at }]);
  });

  test("the ledger finds failures, times, its values and the last word from upstream", async () => {
    const { ledger } = await open();
    const entries = [
      { outcome: "done", key_name: "k" },
      { outcome: "forbidden" },
      { outcome: "forbidden", way: null, client: "b" },
      { outcome: "cancelled" },
      { outcome: "quota", owner: "b", client: "theirs" },
    ];
    await Promise.all(entries.map((entry, at) => ledger.record({ ...ENTRY, id: String(at), at, ...entry })));
    const ids = async (filter) => (await ledger.latest({ owner: "a", ...filter }, 9)).map(({ id }) => id).join("");
    expect([await ids({ hasFailed: true }), await ids({ since: 1, until: 3 }), await ids({ way: null })]).toEqual([
      "21",
      "21",
      "2",
    ]);
    expect(await ledger.lastUpstream("a")).toMatchObject({ id: "1" });
    expect(await ledger.valuesOf("a")).toMatchObject({ client: ["b", "c"], key: ["k"], agent: [] });
  });

  test("the ledger's pages hold every entry once, though many share a time", async () => {
    const { ledger } = await open();
    const ids = Array.from({ length: 620 }, (_, n) => String(9999 - n));
    await Promise.all(ids.map((id) => ledger.record({ ...ENTRY, id, at: Math.floor(id / 70) })));
    const pages = await Array.fromAsync(ledger.pages({ owner: "a" }));
    expect(pages.map((page) => page.length)).toEqual([500, 120]);
    expect(pages.flat().map(({ id }) => id)).toEqual(ids);
  });

  test("changes to a session take turns, a failed one leaves nothing, and any text survives", async () => {
    const { sessions } = await open();
    const text = "nul \0, half \ud800";
    const append = async (change) => change.append({ text });
    await sessions.create(SESSION, append);
    expect(await sessions.create({ ...SESSION, id: "same key" }, append)).toBeUndefined();
    await expect(
      sessions.change("s", (change) => append(change).then(() => Promise.reject(new Error("No")))),
    ).rejects.toThrow("No");
    await Promise.all([1, 2, 3].map(() => sessions.change("s", append)));
    expect(await Array.fromAsync(sessions.log.scan("s", {}))).toMatchObject([1, 2, 3, 4].map((seq) => ({ seq, text })));
    expect(await sessions.find({ owner: "a" })).toMatchObject([{ last_seq: 4, status: "idle" }]);
  });

  test("a firing is claimed once, and a user's requests are counted by the minute", async () => {
    const { sessions, users } = await open();
    expect((await Promise.all([5, 5, 5].map((at) => sessions.claimFiring("s", at)))).filter(Boolean)).toHaveLength(1);
    expect(await sessions.claimFiring("s", 6)).toBe(true);
    await users.add({ name: "a", role: "member" }, "hash");
    expect([
      await users.countRequest("a", 1),
      await users.countRequest("a", 1),
      await users.countRequest("a", 2),
    ]).toEqual([1, 2, 1]);
    expect([await users.countRequest("a", 1), await users.countRequest("a", 2)]).toEqual([2, 3]);
  });

  test("removing a user leaves nothing for the next one of that name", async () => {
    const store = await open();
    await store.users.add({ name: "a", role: "member" }, "hash");
    await store.keys.add({ owner: "a", name: "k" }, "key hash");
    await store.archive("a").put("r1", undefined, {});
    await store.sessions.create(SESSION, async () => {});
    await store.ledger.record({ ...ENTRY, id: "1", at: Date.now() });
    expect(await store.users.remove("a")).toEqual(["/w"]);
    const left = [store.archive("a").get("r1"), store.sessions.find({ owner: "a" }), store.keys.list()];
    expect(await Promise.all(left)).toEqual([undefined, [], []]);
    expect(await store.ledger.spending.since(0, { owner: "a" })).toEqual({ tokens: 0, dollars: 0 });

    await store.users.add({ name: "a", role: "member" }, "hash");
    await store.ledger.record({ ...ENTRY, id: "2", at: Date.now() });
    await store.users.remove("a");
    expect(await store.ledger.spending.since(0, {})).toMatchObject({ tokens: 6e9 + 2 });
  });

  test("what budgets read equals the ledger, through corrections and late prices", async () => {
    const { ledger } = await open();
    const entries = Array.from({ length: 30 }, (_, n) => ({
      ...ENTRY,
      id: String(n % 20),
      at: Date.now() - (n % 4) * DAY,
      key_name: n % 2 ? "k" : null,
      input_tokens: 1000 * n,
      cache_read_tokens: 100 * n,
      cost: n % 3 ? n / 100 : null,
    }));
    await Promise.all(entries.map((entry) => ledger.record(entry)));
    const compare = async () => {
      for (const spender of [{}, { owner: "a", key_name: "k" }]) {
        const { cost, inputTokens, outputTokens } = await ledger.usage.total({ since: 0, ...spender });
        expect(await ledger.spending.since(0, spender)).toEqual({ dollars: cost, tokens: inputTokens + outputTokens });
      }
      return ledger.usage.total({ since: 0 });
    };
    expect(await compare()).toMatchObject({ cost: 2.73, unpricedTokens: 117_006 });

    const prices = new Prices({ m: { input: 2, output: 1000, cacheRead: 0.5 } });
    await Promise.all([ledger.priceUnpriced(prices), ledger.priceUnpriced(prices)]);
    expect(await compare()).toMatchObject({ cost: 2.95245, unpricedTokens: 0 });
    expect(await ledger.spending.unpricedModels()).toEqual([]);
  });

  return open;
}
