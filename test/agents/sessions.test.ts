import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { scratchDir } from "../support/command.ts";
import { occurrences, until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";

const { sim, api, agent, dir, dataDir } = await useAgents();
const config = (value) => ({ "agent.ts": `export default ${JSON.stringify(value)}` });
const everything = (run) => [...run.rules, run.shown].join("\n");
const says = (text) => {
  sim.script = async (run) => void run.text(text);
};

/** Says a word and then hangs, on any message that ends in "hang". */
function hangs() {
  sim.script = async (run) => {
    run.text("Working.");
    if (/hang(\n.*\n\n.*)?$/.test(run.prompt.text)) await run.stall();
  };
}

describe("a turn", () => {
  test("is logged in order, and settles once with its text in paragraphs", async () => {
    sim.script = async (run) => {
      run.think("Hmm.");
      run.text("Before.");
      await run.call([{ name: "note", args: { text: "a\0b" } }]);
      run.text("After.");
    };
    const turn = await api.start(agent({ "tools/note.ts": toolFile(NOTE) }));
    expect(await api.settled(turn)).toMatchObject({ outcome: "completed", text: "Before.\n\nAfter." });
    const events = await api.events(turn);
    expect(events.map(({ type }) => type).join(" ")).toBe(
      "turn.queued turn.started reasoning text tool.started tool.finished text usage turn.settled",
    );
    expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
    expect(events[4]).toMatchObject({ tool: "note", args: { text: "a\0b" } });
    expect(await api.session(turn)).toMatchObject({ status: "idle", lastSeq: 9 });
  });

  test("is told its session and caller the first time, and later sent only the new message", async () => {
    says("Hello.");
    const history = [
      { role: "user", content: "Earlier" },
      { role: "assistant", content: "Indeed" },
    ];
    const first = await api.start("plain", "One", { history });
    await api.settled(first);
    expect(everything(sim.runs[0])).toMatch(new RegExp(`Be brief.*${first.id}.*owner.*Earlier.*Indeed.*One`, "s"));
    await api.settled(await api.send(first, "Two"));
    expect(sim.runs[1]).toMatchObject({ resumed: true, prompt: { text: "Two" } });
  });

  test("takes up a changed model, instructions and tools, with the history kept", async () => {
    says("Hello.");
    const name = agent();
    const first = await api.start(name, "One");
    await api.settled(first);
    tree(
      {
        "instructions.md": "Be lavish.",
        ...config({ model: "sim-thinker" }),
        "tools/note.ts": toolFile(NOTE),
      },
      join(dir, name),
    );
    await api.settled(await api.send(first, "Two"));
    expect(sim.runs[1]).toMatchObject({ model: { id: "sim-thinker" }, tools: [{ name: "note" }] });
    expect(everything(sim.runs[1])).toMatch(/Be lavish.*One.*Hello.*Two/s);
    expect(everything(sim.runs[1])).not.toContain("Be brief");
  });

  test("fails with upstream's error, and the next one works even if Cursor has forgotten the conversation", async () => {
    says("Hello.");
    const first = await api.start("plain", "One");
    await api.settled(first);
    sim.script = (run) => run.fail("permission_denied", "No");
    expect(await api.settled(await api.send(first, "Two"))).toMatchObject({
      outcome: "failed",
      error: { code: "forbidden" },
    });
    says("Again.");
    sim.forgetConversations();
    expect(await api.settled(await api.send(first, "Three"))).toMatchObject({ outcome: "completed" });
    expect(sim.runs.at(-1).shown).toMatch(/One.*Hello.*Three/s);
  });

  test("goes to the session that has its key, also when two requests race to make it", async () => {
    says("Hello.");
    const turns = await Promise.all(
      ["a", "b", "c"].map((text) => api.start("plain", text, { key: "pr/7", ifBusy: "queue" })),
    );
    expect(new Set(turns.map(({ id }) => id)).size).toBe(1);
    for (const turn of turns) expect((await api.settled(turn)).outcome).toBe("completed");
    expect((await api.session(turns[0])).key).toBe("pr/7");
  });
});

describe("a busy session", () => {
  async function busy() {
    hangs();
    const turn = await api.start("plain", "hang");
    await api.event(turn, "text");
    return turn;
  }

  test("is interrupted by a new message, which the model sees after what was cut short", async () => {
    const first = await busy();
    const second = await api.send(first, "Instead");
    expect(await api.settled(first)).toMatchObject({ outcome: "cancelled", text: "Working." });
    expect((await api.settled(second)).outcome).toBe("completed");
    expect(sim.runs.map(({ state }) => state)).toEqual(["cancelled", "finished"]);
    expect(sim.runs[1].shown).toMatch(/hang.*Working.*interrupted.*Instead/s);
  });

  test("rejects or queues when asked to, and an interrupt is true once", async () => {
    const first = await busy();
    await expect(api.send(first, "No", { ifBusy: "reject" })).rejects.toThrow("409");
    const queued = await api.send(first, "Later", { ifBusy: "queue" });
    expect((await api.session(first)).status).toBe("running");
    const interrupts = await Promise.all([1, 2].map(() => api.post(`/v1/sessions/${first.id}/interrupt`)));
    expect(interrupts.map(({ interrupted }) => interrupted).sort()).toEqual([false, true]);
    expect((await api.settled(queued)).outcome).toBe("cancelled");
    await until(() => expect(sim.openRuns).toBe(0));
    await api.settled(await api.send(first, "Now", { ifBusy: "reject" }));
    expect(occurrences(sim.runs.at(-1).shown, "Later")).toBe(1);
  });

  test("can be deleted, with its private workspace", async () => {
    const turn = await busy();
    const { workspace } = await api.session(turn);
    await api.delete(`/v1/sessions/${turn.id}`);
    await expect(api.session(turn)).rejects.toThrow("404");
    expect(existsSync(workspace)).toBe(false);
    await until(() => expect(sim.openRuns).toBe(0));
  });
});

test("a reader that reconnects after every event sees no gap and no duplicate", async () => {
  sim.script = async (run) => {
    for (let word = 0; word < 8; word++) {
      run.text(`w${word} `);
      await run.delay(10);
    }
  };
  const turn = await api.start("plain");
  const seen = [];
  while (seen.at(-1)?.type !== "turn.settled") {
    const headers = { accept: "text/event-stream", "last-event-id": String(seen.at(-1)?.seq ?? 0) };
    const { body } = await api.request("GET", `/v1/sessions/${turn.id}/events`, undefined, { headers });
    let text = "";
    for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
      text += chunk;
      if (/data: .*\n\n/.test(text)) break;
    }
    const [, id, data] = /id: (\d+)\ndata: (.*)/.exec(text);
    seen.push({ ...JSON.parse(data), seq: Number(id) });
  }
  expect(seen).toEqual(await api.events(turn));
  expect((await api.get(`/v1/sessions/${turn.id}/events?after=2`)).events).toEqual(seen.slice(2));
});

describe("an agent's own tools", () => {
  test("give the model bad arguments, a throw and a timeout as errors", async () => {
    const name = agent({
      "tools/note.ts": toolFile(NOTE),
      "tools/crash.ts": toolFile('throw new Error("Out of ink");'),
      "tools/slow.ts": toolFile("await new Promise(() => {});", "timeoutMs: 50,"),
      "tools/data.ts": toolFile("return { error: null, caller: ctx.caller };"),
    });
    sim.script = async (run) => {
      const calls = ["note", "crash", "slow", "data"].map((name) => ({
        name,
        args: name === "note" ? { text: 7 } : {},
      }));
      run.text(JSON.stringify(await run.call(calls)));
    };
    expect(JSON.parse((await api.settled(await api.start(name))).text)).toMatchObject([
      { isError: true, text: expect.stringContaining("text") },
      { isError: true, text: "Out of ink" },
      { isError: true, text: expect.stringContaining("timed out") },
      { isError: false, text: '{"error":null,"caller":"owner"}' },
    ]);
  });

  test("are aborted by an interrupt", async () => {
    const body = `${NOTE.replace('return "noted";', "")} await new Promise((done) => ctx.signal.addEventListener("abort", done)); input.text = "aborted"; ${NOTE}`;
    sim.script = async (run) => void (await run.call([{ name: "wait", args: { text: "began" } }]));
    const turn = await api.start(agent({ "tools/wait.ts": toolFile(body) }));
    const notes = join((await api.session(turn)).workspace, "notes.txt");
    await until(() => expect(existsSync(notes)).toBe(true));
    await api.post(`/v1/sessions/${turn.id}/interrupt`);
    await until(() => expect(readFileSync(notes, "utf8")).toBe("began\naborted\n"));
    expect((await api.event(turn, "tool.finished")).output).toContain("may or may not have run");
  });

  test("stop at the turn's limit", async () => {
    sim.script = async (run) => {
      for (;;) await run.call([{ name: "note", args: { text: "again" } }]);
    };
    const turn = await api.start(
      agent({ "tools/note.ts": toolFile(NOTE), ...config({ limits: { maxToolCalls: 2 } }) }),
    );
    expect(await api.settled(turn)).toMatchObject({ outcome: "failed", error: { code: "breaker" } });
    expect(readFileSync(join((await api.session(turn)).workspace, "notes.txt"), "utf8")).toBe("again\nagain\n");
  });

  test("can be called directly, through the same gate", async () => {
    const name = agent({
      "tools/note.ts": toolFile(NOTE),
      "tools/careful.ts": toolFile(NOTE, "needsApproval: true,"),
      "policy.yaml": "rules:\n  - { tool: note, args: { text: secret }, action: deny, reason: Not that. }",
    });
    const call = (tool, text) => api.post(`/v1/agents/${name}/tools/${tool}`, { text });
    expect(await call("note", "fine")).toMatchObject({ status: "finished", output: "noted", isError: false });
    expect(await call("note", "secret")).toMatchObject({ isError: true, output: expect.stringContaining("Not that.") });
    await expect(call("absent")).rejects.toThrow("404");

    const { status, sessionId: id, approvalId } = await call("careful", "asked");
    expect(status).toBe("waiting");
    await api.decide({ id: approvalId }, "allow");
    await until(async () =>
      expect(await api.events({ id })).toContainEqual(expect.objectContaining({ output: "noted" })),
    );
    expect(sim.runs).toEqual([]);
  });
});

test("an event hook sees every event, and cannot break the turn", async () => {
  says("Hello.");
  const file = join(scratchDir(), "seen.txt");
  const source = `import { appendFileSync } from "node:fs";
    export default { hooks: { async onEvent(event) { appendFileSync(${JSON.stringify(file)}, event.type + " "); throw new Error("Oops"); } } };`;
  const turn = await api.start(agent({ "agent.ts": source }));
  expect((await api.settled(turn)).outcome).toBe("completed");
  expect(readFileSync(file, "utf8")).toBe("turn.queued turn.started text usage turn.settled ");
});

describe("the workspace", () => {
  test("is the request's, else the shared one, else a private one with the agent's files", async () => {
    says("Hello.");
    const [root, shared, cwd] = [tree({ "repo/a.txt": "" }), scratchDir(), scratchDir()];
    const files = { "files/notes/start.txt": "Begin here" };
    const sharing = agent({ ...files, ...config({ workspaceRoots: [root], workspaceDir: shared, cwd }) });
    const turns = [
      await api.start(sharing, "Go", { workspace: join(root, "repo") }),
      await api.start(sharing),
      await api.start(agent({ ...files, ...config({ cwd }) })),
    ];
    const places = await Promise.all(
      turns.map(async (turn) => (await api.settled(turn)) && (await api.session(turn)).workspace),
    );
    expect(places).toEqual([join(root, "repo"), shared, join(cwd, turns[2].id)]);
    expect(places.map((place) => readdirSync(place))).toEqual([["a.txt"], [], ["notes"]]);
    await api.delete(`/v1/sessions/${turns[0].id}`);
    expect(readdirSync(places[0])).toEqual(["a.txt"]);
  });

  test("of another session can be neither borrowed nor read, wherever it is kept", async () => {
    says("Hello.");
    const cwd = scratchDir();
    const name = agent({
      "files/a.txt": "Mine",
      "policy.yaml": "default: allow",
      ...config({ cwd, workspaceRoots: [cwd] }),
    });
    const first = await api.start(name);
    await api.settled(first);
    await expect(api.start(name, "Go", { workspace: join(cwd, first.id) })).rejects.toThrow("400 workspace");
    sim.script = async (run) => {
      for (const path of ["a.txt", `../${first.id}/a.txt`])
        run.text(`${(await run.builtin("read", { path })).refused} `);
    };
    expect((await api.settled(await api.start(name))).text).toBe("false\n\ntrue");
  });

  test("cannot be the gateway's own folders, even inside a root", async () => {
    const cwd = tree({ ".repositories/a": "" });
    tree({ "workspaces/a": "", "output/a": "" }, dataDir);
    const name = agent(config({ workspaceRoots: [cwd, dataDir] }));
    for (const workspace of [cwd, `${cwd}/.repositories`, dataDir, `${dataDir}/workspaces`, `${dataDir}/output`])
      await expect(api.start(name, "Go", { workspace })).rejects.toThrow("400 workspace");
  });

  test("cannot be outside the roots, by any spelling", async () => {
    const base = tree({ "root/a.txt": "", "root-beside/a.txt": "" });
    symlinkSync(join(base, "root-beside"), join(base, "root/link"));
    const name = agent(config({ workspaceRoots: [join(base, "root")] }));
    for (const path of ["root/link", "root/..", "root-beside", "root/absent", "root/a.txt"]) {
      await expect(api.start(name, "Go", { workspace: `${base}/${path}` })).rejects.toThrow("400 workspace");
    }
  });
});

test.each([
  [{ agent: "absent", message: "Go" }, "404"],
  [{ agent: "../plain", message: "Go" }, "404"],
  [{ agent: "plain" }, "400 message"],
  [{ agent: "plain", message: "Go", ifBusy: "wait" }, "400 ifBusy"],
  [{ agent: "plain", message: "Go", workspace: "/" }, "400 workspace"],
])("%j is refused with %s", async (body, refusal) => {
  await expect(api.post("/v1/sessions", body)).rejects.toThrow(refusal);
});

test("every route of hosted agents in the OpenAPI document answers", async () => {
  const { paths } = await api.get("/openapi.json");
  expect(paths["/v1/sessions"].post.requestBody.content["application/json"].schema.required).toEqual([
    "agent",
    "message",
  ]);

  says("Hello.");
  const name = agent({ "tools/note.ts": toolFile(NOTE, "needsApproval: true,") });
  const called = [];
  const call = async (route, params = {}, body = undefined) => {
    called.push(route);
    const [method, path] = route.replace(/\{(\w+)\}/g, (_, key) => params[key]).split(" ");
    const response = await api.request(method, path, body);
    return [response.status, await response.json()];
  };
  const listing = (item) => expect.arrayContaining([expect.objectContaining(item)]);

  expect(await call("GET /v1/agents")).toEqual([200, { agents: listing({ name, tools: ["note"] }) }]);
  const waiting = await call("POST /v1/agents/{name}/tools/{tool}", { name, tool: "note" }, { text: "a" });
  expect(waiting).toMatchObject([202, { status: "waiting" }]);
  const approval = { id: waiting[1].approvalId };
  expect(await call("GET /v1/approvals")).toEqual([200, { approvals: listing(approval) }]);
  expect(await call("POST /v1/approvals/{id}", approval, { decision: "deny" })).toEqual([200, { decided: true }]);

  const [status, first] = await call("POST /v1/sessions", {}, { agent: name, message: "One" });
  expect([status, (await api.settled(first)).text]).toEqual([200, "Hello."]);
  const session = { id: first.id };
  const second = await call("POST /v1/sessions/{id}/messages", session, { message: "Two" });
  expect(second).toMatchObject([200, session]);
  const settled = await api.settled(second[1]);
  expect(await call("GET /v1/sessions/{id}/events", session)).toEqual([
    200,
    { events: listing(settled), hasMore: false },
  ]);
  expect(await call("GET /v1/sessions")).toEqual([200, { sessions: listing(session) }]);
  expect(await call("GET /v1/sessions/{id}", session)).toMatchObject([200, { ...session, status: "idle" }]);
  expect(await call("GET /v1/sessions/{id}/diff", session)).toMatchObject([409, { error: { code: "conflict" } }]);
  expect(await call("POST /v1/sessions/{id}/interrupt", session)).toEqual([200, { interrupted: false }]);
  const missing = [404, { error: { code: "not_found" } }];
  expect(await call("GET /v1/sessions/{id}/images/{image}", { ...session, image: "none" })).toMatchObject(missing);
  expect(await call("POST /v1/sessions/{id}/tools/{tool}", { ...session, tool: "note" })).toMatchObject([202, {}]);
  expect(await call("GET /v1/questions")).toEqual([200, { questions: [] }]);
  expect(await call("POST /v1/questions/{id}", approval, { answer: "Yes" })).toMatchObject(missing);
  expect(await call("DELETE /v1/sessions/{id}", session)).toEqual([200, { deleted: true }]);

  const documented = Object.entries(paths).flatMap(([path, operations]) =>
    Object.keys(operations).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(called.sort()).toEqual(
    documented.filter((route) => / \/v1\/(agents|sessions|approvals|questions)/.test(route)).sort(),
  );
});
