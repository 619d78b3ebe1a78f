// `POST /mcp`, through the official client.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { caretgate } from "../support/command.ts";
import { until } from "../support/gateway.ts";

const { sim, api, url, dataDir } = await useAgents({
  agents: {
    "scribe/instructions.md": "Take notes.",
    "scribe/tools/note.ts": toolFile(NOTE),
    "scribe/tools/publish.ts": toolFile(NOTE, "needsApproval: true,"),
  },
});

async function connect(key = "gateway-key", mode = "auto") {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  onTestFinished(() => client.close());
  const scribe = (args, options = {}) => client.callTool({ name: "scribe", arguments: args }, options);
  return { client, scribe };
}

describe.for([
  ["auto", "2026"],
  ["legacy", "2025"],
])("with %s negotiation", ([mode, year]) => {
  test("a client holds a talk of two turns, with progress", async () => {
    const { client, scribe } = await connect(undefined, mode);
    expect(client.getNegotiatedProtocolVersion()).toMatch(year);
    expect((await client.listTools()).tools).toMatchObject([
      { name: "plain" },
      { name: "scribe", description: expect.stringContaining("Take notes.") },
    ]);
    sim.script = async (run) => {
      await run.call([{ name: "note", args: { text: "Ada" } }]);
      await run.text("Noted.");
    };
    const progress = [];
    const first = await scribe({ message: "I am Ada" }, { onprogress: ({ message }) => progress.push(message) });
    const { session } = first.structuredContent;
    expect(first).toMatchObject({ isError: false, structuredContent: { status: "completed", text: "Noted." } });
    expect(progress).toEqual([`In the session ${session}.`, '→ note {"text":"Ada"}', "← noted"]);

    sim.script = (run) => run.text(`You are ${/I am (\w+)/.exec(run.shown)[1]}.`);
    expect((await scribe({ message: "Who am I?", session })).content[0].text).toBe("You are Ada.");
  });

  test("cancelling a call interrupts its turn", async () => {
    const { scribe } = await connect(undefined, mode);
    sim.script = (run) => run.stall();
    const cancel = new AbortController();
    const calling = scribe({ message: "Go" }, { signal: cancel.signal });
    await until(() => expect(sim.openRuns).toBe(1));
    cancel.abort();
    await expect(calling).rejects.toThrow();
    const [session] = (await api.get("/v1/sessions")).sessions;
    await until(async () => expect((await api.events(session)).at(-1).outcome).toBe("cancelled"));
  });
});

test("a named key gets only its agents, and an approval waits for a person", async () => {
  const key = /cg-\S+/.exec(
    (await caretgate(["keys", "add", "app", "--agents", "scribe", "--data-dir", dataDir])).stdout,
  )[0];
  const { client, scribe } = await connect(key);
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["scribe"]);
  await expect(client.callTool({ name: "plain", arguments: { message: "Hi" } })).rejects.toThrow(/not found/);

  sim.script = async (run) => {
    await run.call([{ name: "publish", args: { text: "news" } }]);
    await run.text("Published.");
  };
  const { session, status, text } = (await scribe({ message: "Publish" })).structuredContent;
  expect([status, text]).toEqual(["waiting", expect.stringContaining(`${url}/console/#/sessions/${session}`)]);
  expect((await scribe({ session })).structuredContent.status).toBe("waiting");
  await api.decide(await api.approval({ id: session }), "allow");
  expect((await scribe({ session })).content[0].text).toBe("Published.");
  expect((await scribe({ session })).content[0].text).toBe("Published.");
});

test("a named key that was granted no agent has no tools", async () => {
  const { stdout } = await caretgate(["keys", "add", "bare", "--data-dir", dataDir]);
  expect((await (await connect(/cg-\S+/.exec(stdout)[0])).client.listTools()).tools).toEqual([]);
});

test("a bad call, a failed turn and a wrong key each say why", async () => {
  const { scribe } = await connect();
  const errorOf = async (args) => {
    const { isError, content } = await scribe(args);
    return isError && content[0].text;
  };
  sim.script = (run) => run.fail("invalid_argument", "Not today.");
  const other = await api.start("plain");
  await api.settled(other);
  expect(await errorOf({})).toMatch("message: is needed");
  expect(await errorOf({ message: "Hi", session: "nothing" })).toMatch("You have no session");
  expect(await errorOf({ message: "Hi", session: other.id })).toMatch("with the agent plain");
  expect(await errorOf({ message: "Hi" })).toMatch("Not today.");
  expect((await fetch(`${url}/mcp`, { method: "POST", body: "{}" })).status).toBe(401);
  expect((await api.request("POST", "/mcp")).status).toBe(400);
});
