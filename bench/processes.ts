// Starts the simulator, floors and gateways, each with a scratch home and only the variables given here.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const ROUTES = ["sdk", "direct"] as const;
export type Route = (typeof ROUTES)[number];
export const GATEWAY_KEY = "benchmark-key";

export interface Server extends AsyncDisposable {
  readonly url: string;
  /** Milliseconds of CPU time so far, or resident bytes after a full collection. */
  ask(question: "cpu" | "memory"): Promise<number>;
}

type Env = Readonly<Record<string, string>>;

export interface GatewayOptions {
  /** The folder of a built clone. By default it is this one. */
  readonly build?: string | undefined;
  readonly flags?: readonly string[];
  readonly env?: Env;
}

const scratch = mkdtempSync(join(tmpdir(), "caretgate-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));

export function startModel(): Promise<Server> {
  return start("model.ts", [], {});
}

export function startFloor(route: Route, model: Server): Promise<Server> {
  return start(`floor/${route}.ts`, [], { CURSOR_BACKEND_URL: model.url });
}

export function startBare(): Promise<Server> {
  return start("floor/bare.js", [], {});
}

export function startGateway(
  route: Route,
  model: Server,
  { build = join(import.meta.dirname, ".."), flags = [], env = {} }: GatewayOptions = {},
): Promise<Server> {
  const { BENCH_PROFILES } = process.env;
  return start(
    commandIn(build),
    ["serve", "--port", "0", "--backend", route, ...flags],
    { CURSOR_BACKEND_URL: model.url, CURSOR_API_KEY: "key", CARETGATE_API_KEY: GATEWAY_KEY, ...env },
    BENCH_PROFILES ? ["--cpu-prof", "--cpu-prof-interval=200", `--cpu-prof-dir=${BENCH_PROFILES}`] : [],
  );
}

export function commandIn(build: string): string {
  return resolve(build, "dist/cli/bin.js");
}

export function newHome(): string {
  return mkdtempSync(join(scratch, "home-"));
}

/** A folder of agents that holds one, named `writer`. */
export function agentsFolder(): string {
  const folder = mkdtempSync(join(scratch, "agents-"));
  mkdirSync(join(folder, "writer"));
  writeFileSync(join(folder, "writer/instructions.md"), "Write.");
  return folder;
}

async function start(file: string, args: string[], env: Env, nodeFlags: readonly string[] = []): Promise<Server> {
  const home = newHome();
  const log = join(home, "log");
  const child = fork(resolve(import.meta.dirname, file), args, {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, ...env },
    execArgv: ["--expose-gc", "--import", import.meta.resolve("./probe.js"), ...nodeFlags],
    stdio: ["ignore", "pipe", openSync(log, "w"), "ipc"],
  });
  child.on("exit", (code, signal) => {
    if (!child.killed)
      throw new Error(`${file} ended with ${code ?? signal}:\n${readFileSync(log, "utf8").slice(-2000)}`);
  });
  return {
    url: await printedUrl(child),
    async ask(question) {
      child.send(question);
      return (await once(child, "message"))[0];
    },
    async [Symbol.asyncDispose]() {
      child.kill();
      await once(child, "exit");
    },
  };
}

function printedUrl(child: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    let output = "";
    child.stdout?.on("data", (chunk) => {
      output += chunk;
      const url = /(http:\S+)\/v1/.exec(output)?.[1];
      if (url) resolve(url);
    });
  });
}
