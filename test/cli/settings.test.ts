import { readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadSettings } from "../../src/app/settings/load.ts";
import { SETTING_NAMES, variableOf } from "../../src/app/settings/table.ts";
import { ROOT, scratchDir } from "../support/command.ts";

function configFile(content: string | Buffer) {
  const file = join(scratchDir(), "config.yaml");
  writeFileSync(file, content);
  return file;
}

const fromYaml = (content: string | Buffer) => loadSettings({ config: configFile(content) }, {});

test("with nothing set, the gateway is private to this machine", () => {
  expect(loadSettings({}, {})).toMatchObject({
    host: "127.0.0.1",
    port: 4747,
    dataDir: join(homedir(), ".caretgate"),
    demo: false,
    corsOrigins: [],
    allowPrivateImages: false,
  });
});

test("flags beat variables, which beat the file", () => {
  const config = configFile("port: 1\nhost: file\nmaxOpenRuns: 7\nhttp1: true\n");
  const env = { CARETGATE_PORT: "2", CARETGATE_HOST: "env", CARETGATE_HTTP1: "false", CARETGATE_MAX_OPEN_RUNS: "" };
  expect(loadSettings({ config, port: "0" }, env)).toMatchObject({
    port: 0,
    host: "env",
    http1: false,
    maxOpenRuns: 7,
  });
});

test("the file is the one that --config names, else CARETGATE_CONFIG, else config.yaml in the data folder", () => {
  const dataDir = dirname(configFile("port: 1"));
  const env = { CARETGATE_CONFIG: configFile("port: 2") };
  expect(loadSettings({ dataDir }, {}).port).toBe(1);
  expect(loadSettings({ dataDir }, env).port).toBe(2);
  expect(loadSettings({ dataDir, config: configFile("port: 3") }, env).port).toBe(3);
});

test("a named file that is missing is an error", () => {
  expect(() => loadSettings({ config: "/missing.yaml" }, {})).toThrow("Cannot read /missing.yaml: no such file");
});

test("a path in the file starts at the file's folder, or at home after ~", () => {
  const config = configFile("dataDir: data");
  expect(loadSettings({ config }, {}).dataDir).toBe(join(dirname(config), "data"));
  expect(fromYaml("dataDir: ~/data").dataDir).toBe(join(homedir(), "data"));
});

test("lists, mappings and times read the same from variables as from the file", () => {
  const expected = {
    corsOrigins: ["http://localhost:3000", "app://notes"],
    stallTimeout: 90_000,
    "models.aliases": { "GPT-4o": "5.10" },
    "models.contextWindows": { big: 1_000_000 },
  };
  const yaml = `
corsOrigins: [http://LocalHost:3000/, app://notes]
stallTimeout: 1.5m
models:
  aliases:
    GPT-4o: 5.10
  contextWindows:
    big: 1000000`;
  const env = {
    CARETGATE_CORS_ORIGINS: "http://localhost:3000, app://notes",
    CARETGATE_STALL_TIMEOUT: "90s",
    CARETGATE_MODELS_ALIASES: "{GPT-4o: 5.10}",
    CARETGATE_MODELS_CONTEXT_WINDOWS: '{"big": 1000000}',
  };
  expect(fromYaml(yaml)).toMatchObject(expected);
  expect(loadSettings({}, env)).toMatchObject(expected);
});

test("a file may have a BOM, CRLF, empty values, and keys in any case or style", () => {
  const yaml = "\uFEFFMAX_OPEN_RUNS: 9\r\n\r\nlog-level: WARN\r\nport:\r\nDemo: Yes\r\nModels:\r\n  Fallback: auto\r\n";
  const expected = { maxOpenRuns: 9, logLevel: "warn", port: 4747, demo: true, "models.fallback": "auto" };
  expect(fromYaml(yaml)).toMatchObject(expected);
  expect(fromYaml("# nothing yet\n")).toEqual({ ...loadSettings({}, {}), configFile: expect.any(String) });
});

describe("a mistake gets one line that names its source and the remedy", () => {
  test("in a flag or a variable", () => {
    expect(() => loadSettings({ port: "65536" }, {})).toThrow(
      '--port must be a whole number from 0 to 65535, not "65536".',
    );
    expect(() => loadSettings({}, { CARETGATE_HTTP1: "maybe" })).toThrow("CARETGATE_HTTP1 must be true or false");
  });

  test.for([
    ["stall-timeout: 300", "stall-timeout must be a time with its unit"],
    ["parkTimeout: 25d", "parkTimeout must be a time with its unit, such as 90s, 5m or 2h, from 1ms to 24d"],
    ["maxOpenRuns: 0", "maxOpenRuns must be a whole number of 1 or more"],
    ["corsOrigins: [localhost:3000]", "corsOrigins must be a list in which each item is an origin"],
    ["models: {contextWindows: {big: 1M}}", "models.contextWindows must be a mapping"],
    ["models: {aliases: &loop {a: *loop}}", "models.aliases must be a mapping"],
    ["prot: 80", '"prot" is not a setting. Did you mean port?'],
    ["model: auto", '"model" is not a setting. Did you mean models?'],
    ["aliases: {a: b}", '"aliases" is not a setting. Did you mean models.aliases?'],
    ["temperature: 1", '"temperature" is not a setting. The settings are port, host'],
    ["api_key: secret", '"api_key" is not a setting. Keys are read from the environment only'],
    ["logLevel: info\nlog_level: warn", "logLevel and log_level are the same setting"],
    ["port: 1\nport: 2", "not valid YAML. Map keys must be unique at line 2"],
    ["port: 1\n---\nport: 2", "holds several YAML documents"],
    ["port=80", 'the file must hold lines of the form "key: value"'],
  ])("in the file: %j", ([yaml, message]) => {
    expect(() => fromYaml(yaml)).toThrow(`config.yaml: ${message}`);
    expect(() => fromYaml(yaml)).toThrow(/^[^\n]+$/);
  });

  test("in the file's encoding", () => {
    expect(() => fromYaml(Buffer.from("\uFEFFport: 1", "utf16le"))).toThrow("Save it as UTF-8");
  });
});

test("the manual has every setting with its variable, and its example is valid", () => {
  const manual = readFileSync(join(ROOT, "docs/configuration.md"), "utf8");
  for (const name of SETTING_NAMES) expect(manual).toContain(`| \`${name}\` | \`${variableOf(name)}\` |`);
  expect(fromYaml(/```yaml\n([^`]+)/.exec(manual)[1])["models.fallback"]).toBe("auto");
});
