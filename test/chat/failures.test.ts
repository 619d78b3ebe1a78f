import { describe, expect, onTestFinished, test, vi } from "vitest";
import { chatWith, result, TOOLS, tool, user } from "../support/chat.ts";
import { eventsOf, KEY, until, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const ask = chatWith(gate);
const tools = { tools: TOOLS };
const post = (extra = {}, options = {}) =>
  gate.post("/v1/chat/completions", { model: "auto", messages: [user("Hi")], ...extra }, options);
const failure = async (response) => ({ status: response.status, ...(await response.json()).error });
const callOnce = async (run) => void run.text((await run.call([{ name: "lookup", args: {} }]))[0].text);

describe("the key", () => {
  test("is needed for everything but the health check", async () => {
    expect((await fetch(`${gate.url}/healthz`)).status).toBe(200);
    for (const path of ["/v1/models", "/nowhere", "/healthz/../v1/models", "/v1/models?x=/healthz"]) {
      expect((await fetch(gate.url + path)).status).toBe(401);
    }
    expect(await failure(await post({}, { headers: { authorization: "Bearer wrong" } }))).toMatchObject({
      status: 401,
      code: "invalid_api_key",
    });
    expect((await fetch(`${gate.url}/v1/models`, { headers: { "x-api-key": KEY } })).status).toBe(200);
  });

  test("a browser is let in only from a configured origin", async () => {
    const allowed = async (origin) => {
      const headers = { origin, "access-control-request-method": "POST" };
      const response = await fetch(`${gate.url}/v1/chat/completions`, { method: "OPTIONS", headers });
      return response.headers.get("access-control-allow-origin");
    };
    expect(await allowed("https://app.example")).toBeNull();
    await gate.restart({ server: { corsOrigins: ["https://app.example"] } });
    expect(await allowed("https://app.example")).toBe("https://app.example");
    expect(await allowed("https://other.example")).toBeNull();
    const stream = await post({ stream: true }, { headers: { origin: "https://app.example" } });
    expect([stream.status, stream.headers.get("access-control-allow-origin")]).toEqual([200, "https://app.example"]);
  });
});

describe("a bad request", () => {
  const part = (part) => ({ messages: [user([part])] });
  test.each([
    ["model", { model: undefined }],
    ["messages", { messages: [] }],
    ["messages", { messages: "Hi" }],
    ["messages[1].role", { messages: [user("Hi"), { role: "robot", content: "" }] }],
    ["messages[0].content", { messages: [user(7)] }],
    ["messages[0].content[0].text", part({ type: "text", text: 7 })],
    ["messages[0].content[0].type", part({ type: "input_audio" })],
    ["messages[0].content[0].image_url.url", part({ type: "image_url", image_url: { url: "file:///etc/hosts" } })],
    ["messages[0].tool_call_id", { messages: [{ role: "tool", tool_call_id: 7, content: "" }] }],
    ["tools[0].function.name", { tools: [{ type: "function", function: {} }] }],
    ["tools", { tools: [tool("twice"), { type: "custom", custom: { name: "twice" } }] }],
    ["tool_choice", { tools: TOOLS, tool_choice: { type: "function", function: { name: "absent" } } }],
    ["tool_choice", { tool_choice: "sometimes" }],
    ["max_tokens", { max_tokens: 0 }],
    ["n", { n: 2 }],
  ])("gets a 400 that names %s", async (field, extra) => {
    const error = await failure(await post(extra));
    expect(error).toMatchObject({ status: 400, type: "invalid_request_error", param: field });
    expect(error.message).toContain(field);
    expect(sim.runs).toEqual([]);
  });

  test.each([
    ["malformed JSON", '{"model":', 400, "not valid JSON"],
    ["no object", "[]", 400, "body"],
    ["deep nesting", `{"x":${"[".repeat(200)}${"]".repeat(200)}}`, 400, "200 deep"],
    ["millions of values", `[${"0,".repeat(3e6)}0]`, 400, "values"],
    ["too many messages", { model: "auto", messages: Array(20_001).fill(0) }, 400, "20000"],
    ["too many tools", { model: "auto", messages: [user("Hi")], tools: Array(1001).fill(0) }, 400, "1000"],
    ["deep nesting in a long body", "[".repeat(3e6), 400, "200 deep"],
    ["too large a body", " ".repeat(64 * 2 ** 20 + 1), 413, "64 MiB"],
  ])("with %s is refused", async (_what, body, status, words) => {
    expect(await failure(await gate.post("/v1/chat/completions", body))).toMatchObject({
      status,
      message: expect.stringContaining(words),
    });
  });

  test("a BOM, a wrong content type and brackets inside strings are no fault", async () => {
    const body = `\uFEFF${JSON.stringify({ model: "auto", messages: [user(`\\"${"[".repeat(300)}`)] })}`;
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    expect((await gate.post("/v1/chat/completions", body, { headers })).status).toBe(200);
  });
});

describe("an upstream failure", () => {
  const worded = (title) => ["resource_exhausted", "Error", { error: 29, title, detail: "", retryable: false }];
  test.each([
    [worded("You have hit your usage limit"), 429, "insufficient_quota", null],
    [worded("Rate limit exceeded"), 429, "rate_limit_exceeded", "10"],
    [worded("The conversation is too long"), 400, "context_length_exceeded", null],
    [worded("Something odd happened"), 502, "upstream", null],
    [["permission_denied", "No"], 403, "forbidden", null],
  ])("%j keeps its status, even on a stream", async (reported, status, code, retryAfter) => {
    sim.script = async (run) => run.fail(...reported);
    const response = await post({ stream: true });
    expect(response.headers.get("retry-after")).toBe(retryAfter);
    const error = await failure(response);
    expect(error).toMatchObject({ status, code });
    if (status === 400) expect(error.message).toMatch(/^prompt is too long: \d+ tokens > \d+ maximum$/);
    expect(sim.runs).toHaveLength(1);
  });

  test("a bare resource_exhausted is overflow near the window, and not at a fifth of it", async () => {
    sim.script = async (run) => run.fail("resource_exhausted", "Error");
    const withTokens = async (tokens) => failure(await post({ messages: [user("four".repeat(tokens))] }));
    expect(await withTokens(190_000)).toMatchObject({ status: 400, code: "context_length_exceeded" });
    expect(await withTokens(40_000)).toMatchObject({ status: 429 });
  });

  test("a history past a known window, or that of any model, overflows and is never sent", async () => {
    await gate.restart({ models: { contextWindows: { "sim-plain": 1000 } } });
    for (const [model, size] of [
      ["auto", 5e6],
      ["sim-plain", 8000],
    ]) {
      expect(await failure(await post({ model, messages: [user("x".repeat(size))] }))).toMatchObject({
        status: 400,
        message: expect.stringMatching(/^prompt is too long: \d+ tokens > \d+ maximum/),
      });
    }
    expect(sim.runs).toEqual([]);
  });

  test("a 503 page is tried three times, then is a retryable 5xx", async () => {
    const page = { status: 503, contentType: "text/html", body: "<html>Down</html>" };
    sim.refuseNext({ ...page, times: 2 });
    expect((await ask("Hi")).text).toBe("Hello.");
    sim.refuseNext({ ...page, times: 3 });
    const response = await post();
    expect([response.status, response.headers.get("x-should-retry")]).toEqual([503, null]);
    expect((await ask("Hi")).text).toBe("Hello.");
  });

  test("after output, it is an error in the stream, and nothing is repeated", async () => {
    sim.script = async (run) => {
      run.text("Half");
      run.fail("unavailable", "Gone");
    };
    const events = await eventsOf(await post({ stream: true }));
    expect(events.map((event) => event.error?.code ?? event.choices[0].delta.content)).toEqual([
      "",
      "Half",
      "unavailable",
    ]);
    expect(sim.runs).toHaveLength(1);
  });

  test("a turn without any output is an error", async () => {
    sim.script = async () => {};
    await expect(ask("Hi")).rejects.toThrow(/502.*without any output/);
  });

  test("a cut in the middle of a call fails that request and no other", async () => {
    const cut = Promise.withResolvers();
    sim.script = async (run) => {
      run.text("Starting.");
      if (run.prompt.text !== "doomed") return void (await cut.promise);
      run.progress();
      // The client answers a checkpoint, so by then it has read all that came before.
      await run.checkpoint();
      run.reset();
    };
    const bystander = ask("bystander");
    await until(() => expect(sim.runs[0].shown).toContain("Starting."));
    await expect(ask("doomed", tools)).rejects.toMatchObject({ status: 503 });
    cut.resolve();
    expect((await bystander).text).toBe("Starting.");
    expect(sim.runs.map(({ state }) => state)).toEqual(["finished", "failed"]);
  });

  test("a request works after idle connections were dropped", async () => {
    await ask("Hi");
    sim.dropConnections();
    expect((await ask("Hi again")).text).toBe("Hello.");
  });

  test("an expired token is refreshed silently", async () => {
    sim.expireTokens();
    expect((await ask("Hi")).text).toBe("Hello.");
  });

  test("a model that keeps asking for built-in tools is stopped", async () => {
    sim.script = async (run) => {
      for (let i = 0; i < 50; i++) await run.builtin("shell", { command: "true" });
      run.text("Gave up.");
    };
    await expect(ask("Hi", tools)).rejects.toThrow(/400.*built-in tools/);
    expect(sim.runs[0].steers.join()).toContain("lookup");
  });
});

describe("waiting", () => {
  test("heartbeats alone end in a typed timeout", async () => {
    await gate.restart({ timing: { stallMs: 200 } });
    sim.script = (run) => run.stall();
    expect(await failure(await post({ stream: true }))).toMatchObject({ status: 504, code: "timeout" });
  });

  test("the stall watchdog does not run while a call is parked", async () => {
    await gate.restart({ timing: { stallMs: 1000 } });
    sim.script = callOnce;
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    const { message, calls } = await ask("Go", tools);
    vi.advanceTimersByTime(1300);
    expect((await ask([user("Go"), message, result(calls[0], "late")], tools)).text).toBe("late");
    expect(sim.runs).toHaveLength(1);
  });

  test("a long silence brings the headers and keep-alives, then the answer", async () => {
    await gate.restart({ server: { streamTiming: { holdMs: 20, keepAliveMs: 10 } } });
    const waited = Promise.withResolvers();
    sim.script = async (run) => {
      await waited.promise;
      run.text("At last.");
    };
    const stream = gate.openai.chat.completions.stream({ model: "auto", messages: [user("Hi")] });
    let chunks = 0;
    stream.on("chunk", () => ++chunks === 4 && waited.resolve());
    expect(await stream.finalContent()).toBe("At last.");
  });

  test.each([true, false])("a client that leaves cancels the run (stream: %s)", async (stream) => {
    const leave = new AbortController();
    sim.script = async (run) => {
      run.text("Never finished");
      await run.checkpoint();
      leave.abort();
      await run.stall();
    };
    await expect(post({ stream }, { signal: leave.signal }).then((response) => response.text())).rejects.toThrow(
      "abort",
    );
    await until(() => expect(sim.runs[0].state).toBe("cancelled"));
  });

  test("beyond the cap on open runs, a request gets 503 and Retry-After", async () => {
    await gate.restart({ maxOpenRuns: 1 });
    const refused = Promise.withResolvers();
    sim.script = async (run) => {
      await refused.promise;
      run.text("Done.");
    };
    const first = ask("Hi");
    await until(() => expect(sim.openRuns).toBe(1));
    const response = await post();
    expect([response.status, response.headers.get("retry-after")]).toEqual([503, "5"]);
    refused.resolve();
    await first;
    expect((await ask("Hi")).text).toBe("Done.");
  });
});
