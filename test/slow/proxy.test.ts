// The built command behind a proxy, over TLS. Names under `.test` resolve only at that proxy.
import { writeFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { LinkFetcher } from "../../src/gateway/attachments/links.ts";
import { type SimulatorOptions, startSimulator } from "../../src/simulator/index.ts";
import { sessionsClient } from "../support/agents.ts";
import { caretgate, isolated, printed, ROOT, scratchDir, serve } from "../support/command.ts";
import { certificate, listen, SECRET, startProxy, tlsFront } from "../support/company-network.ts";
import { tree } from "../support/tree.ts";

// For the one test that runs in this process: a name that resolves to loopback, which passes for a public address.
vi.mock("node:dns/promises", () => ({ lookup: async () => [{ address: "127.0.0.1", family: 4 }] }));

const SITE = certificate("DNS:cursor.test,DNS:agent.cursor.test,DNS:pictures.test,IP:0.0.0.0");
/** Reaches this machine's own listeners, yet is no loopback address. A connection that goes round the proxy arrives. */
const REACHABLE = "0.0.0.0";
const PIXELS = "GIF89a, but not really a picture";

async function company({ host = "cursor.test", ...options }: SimulatorOptions & { host?: string } = {}) {
  const simulator = await startSimulator({ script: (run) => run.text("Hello."), ...options });
  onTestFinished(() => simulator.close());
  const front = await tlsFront(simulator.port, SITE);
  const ports = [front.port];
  const proxy = await startProxy(ports);
  simulator.url = `https://${host}:${front.port}`;
  if (host === "cursor.test") simulator.agentUrl = `https://agent.cursor.test:${front.port}`;
  const env = {
    CURSOR_BACKEND_URL: simulator.url,
    CURSOR_API_KEY: "cursor-key",
    CARETGATE_API_KEY: "gateway-key",
    CARETGATE_LOG_LEVEL: "debug",
    NODE_EXTRA_CA_CERTS: SITE.file,
    HTTPS_PROXY: proxy.url,
  };
  const wentRound = () => front.clientPorts.filter((port) => !proxy.sourcePorts.includes(port));
  return { simulator, proxy, ports, env, wentRound };
}

async function chat({ baseUrl }, content: unknown = "Hi") {
  const response = await fetch(`${baseUrl}/chat/completions`, {
    method: "POST",
    headers: { authorization: "Bearer gateway-key", "content-type": "application/json" },
    body: JSON.stringify({ model: "auto", messages: [{ role: "user", content }] }),
  });
  const { choices, error } = await response.json();
  return { text: choices?.[0].message.content, error: error?.message, retry: response.headers.get("x-should-retry") };
}

async function outputOf({ child }) {
  child.kill();
  const { stdout, stderr } = await child;
  return stdout + stderr;
}

async function pictures(ports: number[]) {
  const server = http.createServer(({ url }, response) => {
    if (url === "/moved") response.writeHead(302, { location: secure }).end();
    else response.writeHead(200, { "content-type": "image/png" }).end(PIXELS);
  });
  const { port } = await listen(server);
  const front = await tlsFront(port, SITE);
  ports.push(port, front.port);
  const secure = `https://pictures.test:${front.port}/a.png`;
  return { port, secure };
}

describe("runs", () => {
  test.for([
    { backend: "sdk", flags: [], http2: true, transport: "http2" },
    { backend: "sdk", flags: ["--http1"], http2: false, transport: "http1" },
    // The server's configuration overrules the flag.
    { backend: "sdk", flags: ["--http1"], http2: true, transport: "http2" },
    { backend: "direct", flags: [], http2: true, transport: "http2" },
    { backend: "direct", flags: ["--http1"], http2: true, transport: "http1" },
  ])("$backend $flags goes through the proxy on $transport", async ({ backend, flags, http2, transport }) => {
    const long = "All of it. ".repeat(20_000);
    const { simulator, proxy, env } = await company({ http2, script: (run) => run.text(long) });
    const gateway = await serve(["--backend", backend, ...flags], { ...env, DEBUG: "*" });
    const replies = await Promise.all(["a", "b", "c", "d"].map((text) => chat(gateway, text)));
    expect(replies.map(({ text, error }) => error ?? text === long)).toEqual([true, true, true, true]);
    expect(simulator.runs.map((run) => run.transport)).toEqual(replies.map(() => transport));
    expect(simulator.requests).toContain("/v1/models");

    proxy.drop();
    await vi.waitFor(async () => expect((await chat(gateway)).error).toBeUndefined(), 60_000);
    expect(await outputOf(gateway)).not.toMatch(SECRET);
  });

  test.for(["sdk", "direct"])("on %s, NO_PROXY is the only way round", async (backend) => {
    const { proxy, env, wentRound } = await company({ host: REACHABLE });
    const lowerCase = { ...env, HTTPS_PROXY: undefined, https_proxy: proxy.url, CARETGATE_BACKEND: backend };
    const proxied = await serve([], { ...lowerCase, no_proxy: "other.test" });
    expect((await chat(proxied)).text).toBe("Hello.");
    await outputOf(proxied);
    expect(wentRound()).toEqual([]);

    proxy.asked.length = 0;
    expect((await chat(await serve([], { ...lowerCase, no_proxy: `other.test, ${REACHABLE}` }))).text).toBe("Hello.");
    expect(proxy.asked).toEqual([]);
    expect(wentRound()).not.toEqual([]);
  });

  test("a proxy may itself speak TLS", async () => {
    const { ports, env } = await company();
    const identity = certificate("IP:127.0.0.1");
    const authorities = join(scratchDir(), "both.pem");
    writeFileSync(authorities, Buffer.concat([SITE.cert, identity.cert]));
    const { url } = await startProxy(ports, identity);
    const gateway = await serve([], { ...env, HTTPS_PROXY: url, NODE_EXTRA_CA_CERTS: authorities });
    expect((await chat(gateway)).text).toBe("Hello.");
  });

  test("certificates are checked inside the tunnel", async () => {
    const { simulator, env } = await company();
    for (const backend of ["sdk", "direct"]) {
      const untrusting = { ...env, NODE_EXTRA_CA_CERTS: undefined, CARETGATE_BACKEND: backend };
      expect((await caretgate(["models"], untrusting)).exitCode).toBe(1);
    }
    expect(simulator.requests).toEqual([]);

    simulator.agentUrl = simulator.url.replace("cursor.test", "other.test");
    for (const flags of [[], ["--http1"]]) {
      expect((await chat(await serve(["--backend", "direct", ...flags], env))).error).toContain("altnames");
    }
  });
});

describe("a proxy that fails", () => {
  test.for(["sdk", "direct"])("is named on %s, without its password, and is not gone round", async (backend) => {
    const { proxy, env, wentRound } = await company({ host: REACHABLE });
    const errorWith = async (HTTPS_PROXY) =>
      (await caretgate(["models"], { ...env, CARETGATE_BACKEND: backend, HTTPS_PROXY })).stderr.split("\n").at(-1);
    const name = `caretgate: The proxy ${proxy.origin} in HTTPS_PROXY`;
    expect(await errorWith(proxy.url.replace("%40", ""))).toBe(
      `${name} refused the user name and password (HTTP 407).`,
    );
    expect(await errorWith(proxy.origin)).toContain(`${name} needs a user name and password (HTTP 407).`);
    proxy.close();
    expect(await errorWith(proxy.url)).toBe(`${name} cannot be reached (ECONNREFUSED).`);
    expect(wentRound()).toEqual([]);
  });

  test.for([
    ["sdk", true],
    ["sdk", false],
    ["direct", true],
    ["direct", false],
  ] as const)("fails requests on %s (HTTP/2: %s) until it works again", async ([backend, http2]) => {
    const { proxy, env } = await company({ http2 });
    proxy.refuse = () => 407;
    const gateway = await serve(["--backend", backend, ...(http2 ? [] : ["--http1"])], env);
    const name = `The proxy ${proxy.origin} in HTTPS_PROXY`;
    const refused = { error: `${name} refused the user name and password (HTTP 407).`, retry: "false" };
    expect(await chat(gateway)).toEqual(refused);
    proxy.refuse = () => undefined;
    await vi.waitFor(async () => expect((await chat(gateway)).text).toBe("Hello."), 60_000);

    // Now it is the run's own connection that is refused. The first request may still meet the old one.
    proxy.refuse = () => 407;
    proxy.drop();
    await chat(gateway);
    expect(await chat(gateway)).toEqual(refused);
    expect(await outputOf(gateway)).not.toMatch(SECRET);
  });

  test("stops the start if its variable is malformed", async () => {
    const { env } = await company();
    const { exitCode, stderr } = await caretgate(["serve"], {
      ...env,
      HTTPS_PROXY: "http://alice:hunter2#@proxy.test",
    });
    expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/^caretgate: The proxy in HTTPS_PROXY is malformed/)]);
    expect(stderr).not.toMatch(SECRET);
  });
});

test("login goes through the proxy, and says so at once if that refuses", async () => {
  const { simulator, proxy, env } = await company({ apiKeys: [] });
  const page = `http://127.0.0.1:${simulator.port}`;
  const signedOut = { ...env, CURSOR_API_KEY: undefined, CURSOR_WEBSITE_URL: page, NO_OPEN_BROWSER: "1" };
  const login = caretgate(["login"], signedOut);
  await fetch(/http\S+/.exec(await printed(login, /http\S+\n/))[0]);
  expect((await login).stdout).toContain("Signed in as simulated@example.com");
  expect((await caretgate(["login"], { ...signedOut, HTTPS_PROXY: proxy.origin })).stderr).toContain("HTTP 407");
});

test("the doctor tries the proxy, and keeps its address out of the table", async () => {
  const { proxy, env } = await company();
  const working = await caretgate(["doctor"], { ...env, PATH: "" });
  expect(working.stdout).toMatch(/Proxy .*ok .*HTTPS_PROXY.*Backend .*ok .*models/s);
  expect(working.exitCode).toBe(0);

  proxy.refuse = () => 403;
  const { stdout, stderr } = await caretgate(["doctor"], { ...env, PATH: "" });
  expect(stdout).toMatch(/Proxy .*FAILED/);
  expect(stdout).not.toContain("127.0.0.1");
  expect(stderr).toMatch(/The proxy http:\S+ in HTTPS_PROXY did not connect to cursor.test:\d+ \(HTTP 403\)/);
  expect(working.stdout + stdout + stderr).not.toMatch(SECRET);
});

test("a hosted agent runs through the proxy, and its shell can use it without seeing the password", async () => {
  const { simulator, proxy, ports, env, wentRound } = await company({ host: REACHABLE });
  const { port, secure } = await pictures(ports);
  const curl = `curl -sS --http1.1 -w '(%{http_code} %{http_connect})' --cacert ${SITE.file}`;
  const commands = [
    `${curl} ${secure}`,
    `${curl} --proxy-anyauth ${secure}`,
    `${curl} http://pictures.test:${port}/a.png`,
    `${curl} --proxy "\${HTTPS_PROXY#*@}" ${secure}`,
    `${curl} --proxy "\${HTTPS_PROXY#*@}" http://pictures.test:${port}/a.png`,
    "env; cat /proc/$PPID/environ",
  ];
  const outputs: string[] = [];
  simulator.script = async (run) => {
    for (const command of commands) outputs.push((await run.builtin("shellStream", { command })).text);
    run.text("Done.");
  };
  const agents = tree({ "worker/instructions.md": "Work." });
  const gateway = await serve(["--agents", agents], { ...env, http_proxy: proxy.url, NO_PROXY: "intranet.test" });
  const api = sessionsClient({ url: new URL(gateway.baseUrl).origin, apiKey: "gateway-key" });
  const turn = await api.start("worker");
  for (const _ of commands) await api.decide(await api.approval(turn), "allow");
  expect(await api.settled(turn)).toMatchObject({ outcome: "completed", text: "Done." });
  expect(outputs).toEqual([
    `${PIXELS}(200 200)`,
    `${PIXELS}(200 200)`,
    `${PIXELS}(200 000)`,
    expect.stringContaining("(000 407)"),
    "(407 000)",
    expect.stringContaining("NO_PROXY=intranet.test"),
  ]);
  expect(outputs.join() + (await outputOf(gateway))).not.toMatch(SECRET);
  expect(wentRound()).toEqual([]);
});

test("a hosted agent's remote MCP server is called through the proxy", async () => {
  const { proxy, ports, env } = await company();
  const paths: string[] = [];
  const { port } = await listen(
    http.createServer(({ url }, response) => {
      paths.push(url);
      response.writeHead(404).end();
    }),
  );
  ports.push(port);
  const config = { mcpServers: { remote: { url: `http://tools.test:${port}/mcp` } } };
  const agent = tree({
    "worker/instructions.md": "Work.",
    "worker/agent.ts": `export default ${JSON.stringify(config)}`,
  });
  await caretgate(["run", join(agent, "worker"), "Hi"], { ...env, HTTP_PROXY: proxy.url });
  expect(paths).toContain("/mcp");
});

describe("linked images", () => {
  const linking = (url) => [{ type: "image_url", image_url: { url } }];

  test("come through the proxy for their scheme, also after a redirect", async () => {
    const { simulator, proxy, ports, env } = await company();
    const { port, secure } = await pictures(ports);
    const plain = await startProxy(ports);
    const gateway = await serve([], { ...env, HTTP_PROXY: plain.url, CARETGATE_ALLOW_PRIVATE_IMAGES: "true" });
    expect((await chat(gateway, linking(`http://pictures.test:${port}/moved`))).text).toBe("Hello.");
    expect(String(simulator.runs[0].prompt.images[0].data)).toBe(PIXELS);
    expect(plain.asked).toEqual([`pictures.test:${port}`]);
    expect(proxy.asked).toContain(new URL(secure).host);
  });

  test("are refused if their address is private, or if only the proxy knows it", async () => {
    const { proxy, ports, env } = await company();
    const { port, secure } = await pictures(ports);
    const gateway = await serve(["--backend", "direct"], { ...env, HTTP_PROXY: proxy.url });
    for (const host of ["localhost", REACHABLE]) {
      expect((await chat(gateway, linking(`http://${host}:${port}/a.png`))).error).toContain("its address is private");
    }
    expect((await chat(gateway, linking(secure))).error).toContain("its name does not resolve here");
    expect(proxy.asked.filter((target) => !target.includes("cursor.test"))).toEqual([]);
  });

  test("are asked of the proxy by the address that was checked", async () => {
    const { proxy, ports } = await company();
    const { port } = await pictures(ports);
    const { default: ipaddr } = await import("ipaddr.js");
    const range = vi.spyOn(ipaddr.IPv4.prototype, "range").mockReturnValue("unicast");
    vi.stubEnv("HTTP_PROXY", proxy.url);
    onTestFinished(() => {
      range.mockRestore();
      vi.unstubAllEnvs();
    });
    const links = new LinkFetcher(false, new AbortController().signal);
    expect((await links.fetch(`http://pictures.test:${port}/a.png`, "image")).base64).toBe(btoa(PIXELS));
    expect(proxy.asked).toEqual([`127.0.0.1:${port}`]);
  });
});

test("the demo, the console and launch keep to loopback, even with NODE_USE_ENV_PROXY", async () => {
  const proxy = await startProxy([]);
  const env = { HOME: scratchDir(), HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, NODE_USE_ENV_PROXY: "1" };
  const output = await printed(caretgate(["demo", "--port", "0"], env), /Ctrl-C/);
  const CARETGATE_PORT = /Base URL +http:\/\/[\d.]+:(\d+)/.exec(output)[1];
  for (const args of [["console"], ["launch", "--print", "codex"]]) {
    expect(await caretgate(args, { ...env, CARETGATE_PORT, PATH: "" })).toMatchObject({ exitCode: 0 });
  }
  expect(proxy.asked).toEqual([]);
});

test("the library reaches Cursor through the proxy, and leaves the program's own requests alone", async () => {
  const { proxy, ports, env } = await company();
  const { port } = await pictures(ports);
  const dir = tree({
    "agents/worker/instructions.md": "Work.",
    "main.mjs": `
      import http from "node:http";
      import { once } from "node:events";
      import { createCaretgate } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
      const url = "http://${REACHABLE}:${port}/a.png";
      await (await fetch(url)).text();
      const shared = () => [http.globalAgent, globalThis[Symbol.for("undici.globalDispatcher.1")], process.env.HTTPS_PROXY];
      const before = shared();
      const caretgate = await createCaretgate({ agents: import.meta.dirname + "/agents" });
      const { id } = await caretgate.sessions.create({ agent: "worker", message: "Hi" });
      for await (const event of caretgate.sessions.follow(id)) {
        if (event.type !== "turn.settled") continue;
        const [reply] = await once(http.request(url).end(), "response");
        const same = shared().every((value, index) => value === before[index]);
        console.log(event.text, (await fetch(url)).status, reply.resume().statusCode, same);
        break;
      }
      await caretgate.close();`,
  });
  const options = isolated({ ...env, HTTP_PROXY: proxy.url, CARETGATE_LOG_LEVEL: "silent" });
  const program = await execa(process.execPath, [join(dir, "main.mjs")], options);
  expect(program).toMatchObject({ stdout: "Hello. 200 200 true", exitCode: 0 });
  expect(proxy.asked.filter((target) => !target.includes("cursor.test"))).toEqual([]);
});
