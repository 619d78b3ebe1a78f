// A simulator and the built command, each in a process of its own, on a scratch home.
import assert from "node:assert/strict";
import { execFileSync, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const API_KEY = "gateway-key";
/** Whatever takes longer than this has hung. */
export const PATIENCE_MS = 60_000;
const HEAP_CAP_MB = 512;
const BIN = fileURLToPath(new URL("../../dist/cli/bin.js", import.meta.url));
const COLLECT_ON_SIGNAL = 'data:text/javascript,process.on("SIGUSR2",()=>gc())';

const toolFile = (needsApproval) => `
  import { appendFileSync } from "node:fs";
  import { defineTool } from "caretgate";
  export default defineTool({
    description: "A tool",
    inputSchema: { type: "object", properties: { q: { type: "string", pattern: "^(\\\\w+-?)+,\\\\d+$" } } },
    needsApproval: ${needsApproval},
    execute({ q }, ctx) {
      appendFileSync(ctx.workspace + "/calls.txt", q + "\\n");
      return "found(" + q + ",hosted)";
    },
  });`;

const AGENTS = {
  "clerk/instructions.md": "Be brief.",
  "clerk/tools/lookup.ts": toolFile(false),
  "clerk/tools/guarded.ts": toolFile(true),
  "clerk/tools/echo.ts": `export default { description: "A tool", inputSchema: { type: "object" }, execute: () => "ran" };`,
  "clerk/policy.yaml": `rules:
    - { tool: echo, args: { text: "${"*a".repeat(30)}*b" }, action: deny }
    - { tool: echo, args: { path: "**/${"*a".repeat(30)}*b" }, action: deny }`,
};

/** Tries until `check` stops throwing, and fails with its last complaint. */
export async function eventually(check, patienceMs = PATIENCE_MS) {
  const deadline = Date.now() + patienceMs;
  for (let pause = 25; ; pause = Math.min(2 * pause, 200)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(pause);
    }
  }
}

export class Rig {
  home = mkdtempSync(join(tmpdir(), "caretgate-stress-"));
  dataDir = join(this.home, "data");
  url = "";
  /** All that the gateway has printed, which is little but its errors. */
  log = "";
  #simulator;
  #gateway;
  #replies = new Map();
  #asked = 0;
  #isMounted = false;

  constructor(backend, seed) {
    this.backend = backend;
    this.#simulator = fork(new URL("model.ts", import.meta.url), [seed], { env: {}, serialization: "advanced" });
    this.#simulator.on("message", ({ id, value }) => this.#replies.get(id)(value));
    for (const [path, content] of Object.entries(AGENTS)) {
      mkdirSync(dirname(join(this.home, "agents", path)), { recursive: true });
      writeFileSync(join(this.home, "agents", path), content);
    }
  }

  /** Runs one of the commands in model.ts. */
  simulator(command, argument = undefined) {
    const id = this.#asked++;
    this.#simulator.send({ id, command, argument });
    return new Promise((resolve) => this.#replies.set(id, resolve));
  }

  async start({ hosts = false, env = {}, fileBlocks = "unlimited" } = {}) {
    const node = [
      process.execPath,
      `--max-old-space-size=${HEAP_CAP_MB}`,
      "--expose-gc",
      "--import",
      COLLECT_ON_SIGNAL,
    ];
    const flags = ["--port", "0", "--backend", this.backend, "--data-dir", this.dataDir];
    if (hosts) flags.push("--agents", "agents");
    const gateway = spawn("sh", ["-c", `ulimit -f ${fileBlocks} && exec "$@"`, "sh", ...node, BIN, "serve", ...flags], {
      cwd: this.home,
      env: {
        PATH: process.env.PATH,
        HOME: this.home,
        CURSOR_BACKEND_URL: (await this.simulator("state")).url,
        CURSOR_API_KEY: "cursor-key",
        CARETGATE_API_KEY: API_KEY,
        CARETGATE_LOG_LEVEL: "error",
        // It makes each start after the first quicker.
        NODE_COMPILE_CACHE: join(this.home, "compiled"),
        ...env,
      },
    });
    this.#gateway = gateway;
    let output = "";
    this.url = await new Promise((resolve, reject) => {
      const read = (chunk) => {
        output += chunk;
        this.log += chunk;
        if (output.includes("Ctrl-C")) resolve(/Base URL +(http:\/\/[^/\s]+)/.exec(output)[1]);
      };
      gateway.stdout.on("data", read);
      gateway.stderr.on("data", read);
      gateway.on("exit", () => reject(new Error("The gateway did not start.")));
    });
  }

  /** Gives the data folder a disk of its own, or changes that disk's size. Says whether the system allows it. */
  setDiskSize(megabytes) {
    if (!process.env.STRESS_MAY_MOUNT) return false;
    mkdirSync(this.dataDir, { recursive: true });
    const options = `${this.#isMounted ? "remount" : "mode=700"},size=${megabytes}m`;
    execFileSync("mount", ["-t", "tmpfs", "--options-mode", "ignore", "-o", options, "tmpfs", this.dataDir]);
    this.#isMounted = true;
    return true;
  }

  signal(name) {
    this.#gateway.kill(name);
  }

  get children() {
    const { pid } = this.#gateway;
    return readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  }

  /** Sends a string or bytes as they are, and any other body as JSON. */
  fetch(path, body = undefined, { headers = {}, patienceMs = PATIENCE_MS } = {}) {
    return fetch(this.url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${API_KEY}`, ...headers },
      body: typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(patienceMs),
    });
  }

  async json(path, body = undefined) {
    const response = await this.fetch(path, body);
    const text = await response.text();
    assert.ok(response.ok, `${path} gave ${response.status} ${text}`);
    return JSON.parse(text);
  }

  /** What the gateway holds, after a garbage collection. */
  async levels() {
    this.#gateway.kill("SIGUSR2");
    await this.json("/healthz");
    const metrics = await (await this.fetch("/metrics")).text();
    const read = (name) => Number(new RegExp(`^${name} (.+)$`, "m").exec(metrics)[1]);
    return {
      heapMb: Math.round((read("nodejs_heap_size_used_bytes") + read("nodejs_external_memory_bytes")) / 1e6),
      runs: read("caretgate_open_runs"),
      upstreamRuns: (await this.simulator("state")).openRuns,
      files: read("process_open_fds"),
      children: this.children.length,
    };
  }

  async kill() {
    assert.equal(this.#gateway.exitCode ?? this.#gateway.signalCode, null, "The gateway has crashed.");
    this.#gateway.kill("SIGKILL");
    await once(this.#gateway, "exit");
  }

  async checkHealth() {
    await this.json("/healthz");
    assert.deepEqual((await this.simulator("state")).errors, []);
    assert.deepEqual(
      this.log.split("\n").filter((line) => /unexpected failure|unhandled/i.test(line)),
      [],
    );
  }

  close() {
    this.#gateway?.kill("SIGKILL");
    this.#simulator.kill("SIGKILL");
    if (this.#isMounted) execFileSync("umount", ["--lazy", this.dataDir]);
    this.#isMounted = false;
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }
}
