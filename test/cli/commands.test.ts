import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { caretgate, printed, ROOT, scratchDir } from "../support/command.ts";

const modeOf = (path) => statSync(path).mode & 0o777;

/** Runs a command, and lists the files that it loaded. A chunk names each module in it in a comment. */
async function loading(args) {
  const { stdout, stderr, exitCode } = await caretgate(args, { NODE_DEBUG: "esm" });
  const urls = [...new Set(stderr.match(/file:\S+\.m?js\b/g))];
  const chunks = urls.filter((url) => url.includes("/dist/chunks/")).map((url) => readFileSync(new URL(url), "utf8"));
  return { stdout, exitCode, loaded: [...urls, ...chunks.join("").match(/^\/\/ \S+$/gm)].join("\n") };
}

test("help lists the commands without loading the SDK, the server or the simulator", async () => {
  const { stdout, loaded } = await loading(["--help"]);
  expect(stdout).toMatch(/serve.*demo.*key.*login.*logout.*models/s);
  expect(loaded).toContain("node_modules/commander/");
  expect(loaded).toContain("src/cli/commands/serve.ts");
  expect(loaded.match(/@cursor\/sdk|node_modules\/fastify|src\/simulator/)?.[0]).toBeUndefined();
});

test.each(["key", "status"])("%s loads no library but the one that reads its arguments", async (command) => {
  const { exitCode, loaded } = await loading([command]);
  expect(exitCode).toBe(0);
  expect(new Set(loaded.match(/(?<=node_modules\/)[\w@-]+/g))).toEqual(new Set(["commander"]));
});

test("the library's types need no package that is only for development", () => {
  const files = new Set([join(ROOT, "dist/index.d.ts")]);
  const packages = new Set();
  for (const file of files) {
    for (const [, name] of readFileSync(file, "utf8").matchAll(/(?:from |import\()"([^"]+)"/g)) {
      if (name.startsWith(".")) files.add(join(dirname(file), name.replace(/\.[jt]s$/, ".d.ts")));
      else packages.add(/^(@[^/]+\/)?[^/]+/.exec(name)[0]);
    }
  }
  const { devDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  expect(packages).toContain("zod");
  expect([...packages].filter((name) => name in devDependencies || `@types/${name}` in devDependencies)).toEqual([]);
});

test("a bad setting gets one line and status 1", async () => {
  expect(await caretgate(["serve"], { CARETGATE_LOG_LEVEL: "loud" })).toMatchObject({
    exitCode: 1,
    stderr: 'caretgate: CARETGATE_LOG_LEVEL must be silent, error, warn, info or debug, not "loud".',
  });
});

test("first starts at the same moment agree on one key, which is kept owner-only", async () => {
  const HOME = scratchDir();
  const results = await Promise.all([1, 2, 3].map(() => caretgate(["key"], { HOME })));
  const keys = new Set(results.map(({ stdout }) => stdout));
  expect([...keys]).toEqual([expect.stringMatching(/^cg-[\w-]{43}$/)]);

  const dataDir = join(HOME, ".caretgate");
  expect(readdirSync(dataDir)).toEqual(["api-key"]);
  expect([modeOf(dataDir), modeOf(join(dataDir, "api-key"))]).toEqual([0o700, 0o600]);
});

test("CARETGATE_API_KEY beats the key file, and an empty key file is an error", async () => {
  const HOME = scratchDir();
  mkdirSync(join(HOME, ".caretgate"));
  writeFileSync(join(HOME, ".caretgate/api-key"), "\r\n");
  expect((await caretgate(["key"], { HOME, CARETGATE_API_KEY: "mine" })).stdout).toBe("mine");
  expect((await caretgate(["key"], { HOME })).stderr).toMatch(/^caretgate: .*api-key must hold one key.*$/);
});

test("models --demo lists the catalog with what is configured", async () => {
  const env = { CARETGATE_MODELS_ALIASES: "{mine: sim-plain}", CARETGATE_MODELS_CONTEXT_WINDOWS: "{sim-plain: 5000}" };
  const { stdout, stderr, exitCode } = await caretgate(["models", "--demo"], env);
  expect({ stderr, exitCode }).toEqual({ stderr: "", exitCode: 0 });
  expect(stdout).toMatch(/^sim-plain +Simulated Plain +5,000 +mine +unknown$/m);
  expect(stdout).toMatch(/^claude-haiku-4-5 .* 1\/5$/m);
  expect(stdout).toMatch(/^sim-thinker .* 200,000 .*reasoning=low\|medium\|high/m);
});

test("the credential that login stores is used until logout", async () => {
  const cursor = await startSimulator({ apiKeys: [] });
  onTestFinished(() => cursor.close());
  const env = { HOME: scratchDir(), CURSOR_BACKEND_URL: cursor.url, CURSOR_WEBSITE_URL: cursor.url };

  const login = caretgate(["login"], { ...env, NO_OPEN_BROWSER: "1" });
  const [page] = /http\S+/.exec(await printed(login, /http\S+\n/));
  expect(new URL(page).port).toBe(String(cursor.port));
  await fetch(page);
  expect((await login).stdout).toContain("Signed in as simulated@example.com");
  expect((await caretgate(["models"], env)).stdout).toContain("sim-plain");

  expect((await caretgate(["logout"], env)).stdout).toContain("Signed out");
  expect((await caretgate(["logout"], env)).stdout).toContain("No sign-in is stored");
  expect((await caretgate(["models"], env)).stderr).toContain("No Cursor credential");
});
