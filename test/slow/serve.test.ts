import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { runningGateways } from "../../src/app/running.ts";
import { loadSettings } from "../../src/app/settings/load.ts";
import { startGateway } from "../../src/app/wiring.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { caretgate, isolated, listening, scratchDir, serve, serveScript } from "../support/command.ts";

async function paste(request, env?) {
  const { stdout } = await execa("sh", ["-c", request], isolated(env));
  return JSON.parse(stdout).choices[0].message.content;
}

function stream({ baseUrl, apiKey }, body) {
  return fetch(`${baseUrl}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${apiKey}` },
    body: JSON.stringify({ model: "auto", stream: true, messages: [{ role: "user", content: "Go." }], ...body }),
  });
}

/** The address of a server that takes connections and never answers. */
async function silentCursor(onConnection?) {
  const server = createServer(onConnection).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

test("the demo shows a tool call, keeps serving, and leaves a real credential unused", async () => {
  const cursor = await startSimulator();
  onTestFinished(() => cursor.close());
  const dataDir = join(scratchDir(), "it's $HOME");
  const env = { CURSOR_BACKEND_URL: cursor.url, CURSOR_API_KEY: "real-key" };
  const { child, output, sampleRequest } = await listening(caretgate(["demo", "--port=0", "--data-dir", dataDir], env));

  expect(output).toMatch(/Call +get_weather\(\{"city":"Paris"\}\)\n +Result .*\n +Model .*21 °C/s);
  expect(await paste(sampleRequest)).toMatch(/simulated/i);
  const { stdout: key } = await caretgate(["key", "--data-dir", dataDir]);
  expect(output).not.toContain(key);

  child.kill("SIGINT");
  expect(await child).toMatchObject({ exitCode: 0, stderr: "" });
  expect(cursor.requests).toEqual([]);
  using database = new DatabaseSync(join(dataDir, "caretgate.db"));
  expect(database.prepare("select * from context_windows").all()).toEqual([]);
});

test("with CARETGATE_API_KEY, the pasted request works and the output holds only the banner and logs", async () => {
  const { child, sampleRequest, apiKey } = await serveScript((run) => run.text("Hello."));
  expect(await paste(sampleRequest, { CARETGATE_API_KEY: apiKey })).toBe("Hello.");

  child.kill();
  const { stdout, stderr } = await child;
  expect(stdout).toMatch(/Press Ctrl-C to stop\.$/);
  for (const line of stderr.split("\n")) expect(JSON.parse(line)).toHaveProperty("level");
  expect(stdout + stderr).not.toMatch(/gateway-key|cursor-key/);
});

test("SIGTERM cancels a streaming run and a parked one, and exits cleanly", async () => {
  const gateway = await serveScript(async (run) => {
    if (run.tools.length > 0) await run.call([{ name: "wait" }]);
    await run.text("Working.");
    await run.stall();
  });
  const parked = await stream(gateway, { tools: [{ type: "function", function: { name: "wait" } }] });
  expect(await parked.text()).toContain("tool_calls");
  expect((await stream(gateway, {})).status).toBe(200);
  const { child, simulator } = gateway;
  expect(simulator.runs.map((run) => run.state)).toEqual(["open", "open"]);

  child.kill("SIGTERM");
  expect((await child).exitCode).toBe(0);
  await Promise.all(simulator.runs.map((run) => run.closed));
  expect(simulator.runs.map((run) => run.state)).toEqual(["cancelled", "cancelled"]);
});

test("on direct, the first request finds the token, the models and the connection ready", async () => {
  const gateway = await serveScript((run) => run.text("Hi."), { CARETGATE_BACKEND: "direct" });
  const before = gateway.simulator.requests.length;
  expect(await (await stream(gateway)).text()).toContain("Hi.");
  expect(gateway.simulator.requests.slice(before)).toEqual(["/agent.v1.AgentService/Run"]);
});

test.each(["sdk", "direct"])(
  "on %s, a Cursor that never answers does not stop the start",
  async (backend) => {
    const env = { CURSOR_BACKEND_URL: await silentCursor(), CURSOR_API_KEY: "key" };
    const { baseUrl } = await serve(["--backend", backend], env);
    expect((await fetch(new URL("/healthz", baseUrl))).status).toBe(200);
  },
  20_000,
);

test("on direct, other commands find the gateway only after its warm-up", async () => {
  const dataDir = scratchDir();
  const found = [];
  vi.stubEnv("CURSOR_BACKEND_URL", await silentCursor(() => found.push(runningGateways(dataDir).length)));
  vi.stubEnv("CURSOR_API_KEY", "key");
  onTestFinished(() => void vi.unstubAllEnvs());
  const gateway = await startGateway(loadSettings({ port: "0", backend: "direct", logLevel: "silent", dataDir }));
  onTestFinished(gateway.close);
  expect([found[0], runningGateways(dataDir).length]).toEqual([0, 1]);
});

test("a gateway that is stopped while it starts does not say that it is serving", async () => {
  const policy = join(scratchDir(), "policy.mjs");
  writeFileSync(
    policy,
    `const alive = setInterval(() => {}, 1000);
    await new Promise((resolve) => process.once("SIGINT", resolve).kill(process.pid, "SIGINT"));
    clearInterval(alive);
    export default { beforeTool() {} };`,
  );
  const child = caretgate(["serve", "--port", "0", "--demo", "--backend", "direct", "--policy", policy]);
  expect(await child).toMatchObject({ exitCode: 0, stdout: "" });
});

test("a taken port gets one line", async () => {
  const other = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void other.close());
  await once(other, "listening");
  const { port } = other.address();
  expect(await caretgate(["serve", "--demo", "--port", String(port)])).toMatchObject({
    exitCode: 1,
    stdout: "",
    stderr: `caretgate: Port ${port} is already in use. Choose another with --port.`,
  });
});

test("without a credential it says how to get one, and does not fall back to the demo", async () => {
  await expect(serve([])).rejects.toThrow(/\ncaretgate: No Cursor credential\. .*caretgate login.*CURSOR_API_KEY.*$/);
});
