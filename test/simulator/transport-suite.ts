import { expect, test } from "vitest";
import { sdkOnSimulator, tool } from "./sdk.ts";

/** What must hold on HTTP/2 and on the HTTP/1.1 pair alike. */
export async function transportSuite(transport: "http2" | "http1") {
  const { sim, createAgent, turn } = await sdkOnSimulator({ http2: transport === "http2" });

  test("a turn streams reasoning and text, and leaves certificate checks on", async () => {
    const { result, run, updates } = await turn((run) => {
      run.think("Hm");
      run.text("Hi ");
      run.text("there");
    });
    expect(result).toMatchObject({ status: "finished", result: "Hi there" });
    expect(updates.map(({ type }) => type).filter((type) => /^t(ext|hink)/.test(type))).toEqual([
      "thinking-delta",
      "thinking-completed",
      "text-delta",
      "text-delta",
    ]);
    expect(run).toMatchObject({ transport, state: "finished", resumed: false, prompt: { text: "Hello" } });
    expect(run.headers["x-cursor-client-type"]).toBe("sdk");
    expect(sim.openRuns).toBe(0);
    expect(process.env.NODE_TLS_REJECT_UNAUTHORIZED).toBeUndefined();
  });

  test("parallel calls are open together, and a follow-up sees them through the client's blobs", async () => {
    const second = Promise.withResolvers();
    // The SDK takes an image's type from its first bytes.
    const picture = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");
    const customTools = {
      slow: tool(async ({ n }) => `slow ${n} after ${await second.promise}`),
      camera: tool(() => {
        second.resolve("camera");
        return { isError: true, content: [{ type: "image", mimeType: "image/png", data: picture.toString("base64") }] };
      }),
    };
    const agent = await createAgent({ local: { customTools } });
    const images = [{ mediaType: "image/png", data: picture }];
    const first = await turn(
      async (run) => {
        const results = await run.call([{ name: "slow", args: { n: 1 } }, { name: "camera" }]);
        expect(results).toEqual([
          { text: "slow 1 after camera", images: [], isError: false },
          { text: "", images, isError: true },
        ]);
        run.text("Done");
      },
      { agent, message: { text: "Look", images: [{ mimeType: "image/png", data: picture.toString("base64") }] } },
    );
    expect(first.of("tool-requests-listed")).toMatchObject([{ callCount: 2 }]);
    expect(first.run.tools.map(({ name }) => name).sort()).toEqual(["camera", "slow"]);
    expect(first.run.history.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool", "assistant"]);
    expect(first.run.prompt).toEqual({ text: "Look", images });

    const { run } = await turn(() => {}, { agent, message: "More" });
    expect(run.resumed).toBe(true);
    expect(run.history).toEqual([...first.run.history, { role: "user", text: "More", images: [] }]);
  });

  test("a cancel ends a stalled script quietly", async () => {
    const stalled = Promise.withResolvers();
    sim.script = (run) => {
      stalled.resolve(run);
      return run.stall();
    };
    const sent = await (await createAgent()).send("Hello");
    await stalled.promise;
    await sent.cancel();
    await sim.runs[0].closed;
    expect(sim.runs[0]).toMatchObject({ state: "cancelled", error: undefined });
    await expect(sim.runs[0].text("late")).rejects.toThrow("cancelled");
  });

  test.each([
    ["an error", (run) => run.fail("resource_exhausted", "Spent"), /\[resource_exhausted\] Spent/],
    ["its details", (run) => run.fail("internal", "x", { error: 10, title: "Limit", detail: "Hit" }), /^Limit Hit$/],
    ["a reset", (run) => run.reset(), /./],
    ["a dropped turn", (run) => run.drop(), /./],
  ])("%s fails the run, and the next one works", async (_, fault, message) => {
    const { result, run } = await turn((run) => {
      run.text("Partial");
      fault(run);
    });
    expect(result).toMatchObject({ status: "error", error: { message: expect.stringMatching(message) } });
    expect(run.state).toBe("failed");
    expect((await turn((run) => run.text("Fine"))).result.result).toBe("Fine");
  });

  test("an HTTP refusal starts no run, and is used up", async () => {
    sim.refuseNext({ status: 503, body: "<h1>Down</h1>" });
    expect((await turn(() => {})).result.error.message).toContain("HTTP 503");
    expect(sim.runs).toEqual([]);
    expect((await turn(() => {})).result.status).toBe("finished");
  });

  test("an expired token is refused", async () => {
    const agent = await createAgent();
    await turn(() => {}, { agent });
    sim.expireTokens();
    expect((await turn(() => {}, { agent })).result.error.message).toMatch(/^Authentication error/);
    expect(sim.runs).toHaveLength(1);
  });

  // Last, since it leaves dead sockets in the SDK's pool.
  test("dropped connections end their runs", async () => {
    const { result, run } = await turn((run) => {
      sim.dropConnections();
      return run.stall();
    });
    expect(result.status).toBe("error");
    await run.closed;
    expect(run.state).toBe("cancelled");
  });
}
