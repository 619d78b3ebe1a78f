import assert from "node:assert/strict";
import { DIALECTS, result, TOOLS, user } from "../support/dialects.ts";
import { besideBystander, everyKindOfChat } from "./chat.ts";
import { randomFor, times } from "./random.ts";
import { PLAIN_REPLY } from "./words.ts";

const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
const image = (bytes) => `data:image/png;base64,iVBORw0K${"A".repeat(bytes)}`;
const MB = 1_000_000;

/** As JSON text. None is a link, so no request makes the gateway fetch anything. */
const ODD_VALUES = [
  ...["null", "true", "0", "-1", "0.5", "1e999", "-1e999", "9007199254740993", "[]", "{}", "[null]", "[[]]", "[{}]"],
  ...['""', '" "', '"\\u0000"', '"\\ud800"', '"a\\r\\nb"', '"__proto__"', '"constructor"', '"data:image/png;base64,"'],
  ...['"user"', '"assistant"', '"tool"', '"system"', '"text"', '"function"', '"none"', '{"$ref":"#"}', '{"type":{}}'],
  ...['{"__proto__":{"a":1}}', '{"toString":1,"toJSON":1}', `"${"é".repeat(5000)}"`, ...[30, 60, 120, 190].map(nested)],
];

function slotsOf(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...slotsOf(value[key])]);
}

function mutated(body, random) {
  const copy = JSON.parse(JSON.stringify(body));
  const slots = slotsOf(copy);
  for (let edits = 1 + random.below(2); edits > 0; edits--) {
    const [parent, key] = random.pick(slots);
    const kind = random.below(7);
    if (kind === 0) delete parent[key];
    else if (kind === 1) parent[key] = structuredClone(Reflect.get(...random.pick(slots)));
    else parent[key] = `@${random.below(ODD_VALUES.length)}`;
  }
  const text = JSON.stringify(copy).replace(/"@(\d+)"/g, (_, index) => ODD_VALUES[index]);
  const bytes = Buffer.from(text);
  if (random.chance(0.05)) bytes[random.below(bytes.length)] = random.below(256);
  return random.chance(0.03) ? bytes.subarray(0, random.below(bytes.length)) : bytes;
}

const CALL = { id: "call_1", name: "lookup", input: { q: "x" } };
const loop = (output, calls = [CALL]) => [user("Hi"), { role: "assistant", text: "", calls }, result(CALL, output)];
const bodyIn = (dialect, history, options = {}) => ({ model: "sim-plain", ...dialect.body(history, options) });

/** Gives the status, once the body is known to be the model's reply or an error that the request is to blame for. */
async function send(rig, path, body, what) {
  const response = await rig
    .fetch(path, body)
    .catch((cause) => assert.fail(`${path}, ${what}: ${cause} ${cause.cause}`));
  const { status } = response;
  const text = await response.text();
  const problem = `${path} gave ${status} ${text.slice(0, 300)} for ${what}`;
  const dialect = DIALECTS.find((dialect) => dialect.path === path);
  if (!response.ok) {
    const { message } = JSON.parse(text).error;
    assert.ok(status < 500 || /even when asked a second time/.test(message), problem);
    assert.ok(message.length > 0 && message.length < 20_000, problem);
  } else if (response.headers.get("content-type").includes("event-stream")) {
    assert.match(text, /plain|second time/, problem);
  } else if (dialect) {
    const reply = dialect.read(JSON.parse(text));
    assert.ok(reply.isCut || reply.text === PLAIN_REPLY, problem);
  } else {
    assert.equal(typeof JSON.parse(text), "object", problem);
  }
  return status;
}

export async function fuzz(rig, { seed, requests }) {
  await rig.start({ hosts: true });
  const { id } = await rig.json("/v1/sessions", { agent: "clerk", message: "Hi" });
  const options = { system: "Be brief.", tools: TOOLS, parallel: true, maxTokens: 100 };
  const history = [...loop("Found"), user("And this?", image(8))];
  const schema = { anyOf: [{ type: "string", minLength: 1, pattern: "^p" }, { $ref: "#/$defs/a" }], $defs: { a: {} } };
  const samples = [
    ...DIALECTS.flatMap((dialect) => [
      [dialect.path, { ...bodyIn(dialect, history, options), stream: false }],
      [dialect.path, { ...bodyIn(dialect, history, { ...options, schema }), stream: true }],
    ]),
    ["/v1/messages/count_tokens", bodyIn(DIALECTS[2], history, options)],
    ["/v1/sessions", { agent: "clerk", message: "Hi", key: "k", history: [{ role: "user", content: "Before" }] }],
    [`/v1/sessions/${id}/messages`, { message: "Hi", ifBusy: "interrupt" }],
    ["/v1/agents/clerk/tools/echo", { text: "a", path: "b" }],
    ["/v1/approvals/none", { decision: "allow", reason: "Fine" }],
  ];
  let refused = 0;
  const lane = async (first) => {
    for (let n = first; n < requests; n += 4) {
      const random = randomFor(seed, "fuzz", n);
      const [path, sample] = random.pick(samples);
      const body = mutated(sample, random);
      if ((await send(rig, path, body, `case ${n}, ${String(body).replace(/é{9,}/g, "é…")}`)) >= 400) refused++;
    }
  };
  await besideBystander(rig, () => Promise.all(times(4, lane)));
  await everyKindOfChat(rig);
  return `${refused} of ${requests} mutated requests were refused, and the rest answered`;
}

const withSchema = (dialect, text) =>
  JSON.stringify(bodyIn(dialect, [user("Hi")], { tools: TOOLS })).replace('{"type":"string"}', text);
const callsOf = (count) => times(count, (n) => ({ ...CALL, id: `call_${n}` }));
const doubling = times(40, (n) => [n, { allOf: times(2, () => ({ $ref: `#/$defs/${n + 1}` })) }]);

/** Each must get a 4xx. */
const TOO_MUCH = {
  "a body past the limit": (d) => bodyIn(d, [user("a".repeat(68 * MB))]),
  "a huge message": (d) => bodyIn(d, [user("a".repeat(60 * MB))]),
  "a huge system prompt": (d) => bodyIn(d, [user("Hi")], { system: "a".repeat(60 * MB) }),
  "a huge result": (d) => bodyIn(d, loop("a".repeat(60 * MB)), { tools: TOOLS }),
  "a huge image": (d) => bodyIn(d, [user("Hi", image(60 * MB))]),
  "a huge tool": (d) => bodyIn(d, [user("Hi")], { tools: [{ name: "a", description: "a".repeat(30 * MB) }] }),
  "tiny messages": (d) => bodyIn(d, Array(200_000).fill(user("a"))),
  "tiny calls": (d) => bodyIn(d, loop("a", callsOf(100_000))),
  "tiny values": () => `[${"[],".repeat(10 * MB)}0]`,
  "deep nesting": () => "[".repeat(10 * MB),
  "an infinite number in a tool": (d) => withSchema(d, '{"maximum":1e999}'),
  "a deep tool": (d) => withSchema(d, nested(150)),
};

/** Each may be answered or refused. */
const HEAVY = {
  "the largest images": (d) => bodyIn(d, Array(2).fill(user("Hi", image(27 * MB)))),
  "large images": (d) => bodyIn(d, Array(6).fill(user("Hi", image(4 * MB)))),
  "as many messages as are allowed": (d) => bodyIn(d, Array(19_000).fill(user("a"))),
  "as many calls as are allowed": (d) => bodyIn(d, loop("a", callsOf(19_000))),
  "a schema that doubles 40 times": (d) =>
    bodyIn(d, [user("Hi")], { schema: { $ref: "#/$defs/0", $defs: { ...Object.fromEntries(doubling), 40: {} } } }),
};

const SESSION_BODIES = [
  ["/v1/sessions", "a huge message", () => ({ agent: "clerk", message: "a".repeat(60 * MB) })],
  ["/v1/sessions", "tiny messages", () => ({ agent: "clerk", message: "Hi", history: Array(1.9 * MB).fill(0) })],
  ["/v1/agents/clerk/tools/lookup", "text that a pattern backtracks on", () => ({ q: "a".repeat(100) })],
  ["/v1/agents/clerk/tools/echo", "text that a policy backtracks on", () => ({ text: "a".repeat(MB) })],
  ["/v1/agents/clerk/tools/echo", "a path that a policy backtracks on", () => ({ path: "a".repeat(200) })],
];

export async function oversized(rig, { seed, dialects }) {
  await rig.start({ hosts: true });
  const first = randomFor(seed, "oversized").below(3);
  let sent = 0;
  let slowest = { ms: 0 };
  const timed = async (path, body, what, copies = 1) => {
    const bytes = Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
    const began = performance.now();
    const statuses = await besideBystander(rig, () => Promise.all(times(copies, () => send(rig, path, bytes, what))));
    const ms = Math.round(performance.now() - began);
    if (ms > slowest.ms) slowest = { ms, what };
    sent += copies;
    return statuses;
  };
  for (const [n, [what, make]] of Object.entries({ ...TOO_MUCH, ...HEAVY }).entries()) {
    for (const dialect of times(dialects, (d) => DIALECTS[(first + n + d) % 3])) {
      const [status] = await timed(dialect.path, make(dialect), what);
      if (what in TOO_MUCH) assert.ok(status >= 400, `${dialect.path} accepted ${what}.`);
    }
  }
  for (const what of ["a huge message", "the largest images"]) {
    await timed(DIALECTS[first].path, (TOO_MUCH[what] ?? HEAVY[what])(DIALECTS[first]), `${what}, six at once`, 6);
  }
  for (const [path, what, make] of SESSION_BODIES) await timed(path, make(), what);
  await everyKindOfChat(rig);
  return `${sent} requests harmed no other; the slowest, ${slowest.what}, took ${slowest.ms} ms`;
}
