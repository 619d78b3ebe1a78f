import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LogFile } from "../../src/app/log-file.ts";
import { loadSettings } from "../../src/app/settings/load.ts";
import { locateDataDir } from "../../src/app/settings/locate.ts";
import { LogReader } from "../../src/cli/background/log-reader.ts";
import { launchd } from "../../src/cli/service/launchd.ts";
import { scheduler } from "../../src/cli/service/scheduler.ts";
import { scratchDir } from "../support/command.ts";

test("a log keeps to its cap, and its reader misses no line", () => {
  const log = new LogFile(join(scratchDir(), "log"));
  const reader = LogReader.fromStart(log);
  const numbers = [];
  for (let number = 0; number < 30; number++) {
    log.write(`${number} ${"é".repeat(200_000)}\n`);
    if (number % 5 === 4) numbers.push(...reader.read().map((line) => Number.parseInt(line, 10)));
  }
  expect(numbers).toEqual([...Array(30).keys()]);
  for (const file of [log.path, log.older]) expect(statSync(file).size).toBeLessThanOrEqual(5_000_000);
  expect(readFileSync(log.older, "utf8")).toMatch(/^12 /);
});

test.each(["", "port: 1", "dataDir: here", "\uFEFFDATA_DIR: ~/there\r\n", "{ data dir: here }", "# dataDir: no"])(
  "the quick way to the data folder agrees with the settings on %j",
  async (text) => {
    const config = join(scratchDir(), "config.yaml");
    writeFileSync(config, text);
    for (const flags of [{}, { config }, { config, dataDir: " ~/flag " }])
      for (const env of [{}, { CARETGATE_DATA_DIR: "" }, { CARETGATE_DATA_DIR: "env" }, { CARETGATE_CONFIG: config }])
        expect(await locateDataDir(flags, env)).toBe(loadSettings(flags, env).dataDir);
  },
);

test("a launch agent keeps each argument whole", () => {
  const { file, unit } = launchd("caretgate", "/Users/me", 501);
  const job = {
    command: ["/bin/node", "/bin.js"],
    flags: ["--agents", "/R&D <new>"],
    env: { PATH: "/a&b" },
    log: "/log",
  };
  expect(file).toBe("/Users/me/Library/LaunchAgents/caretgate.plist");
  expect(unit(job)).toContain("<string>/R&amp;D &lt;new&gt;</string>");
  expect(unit(job)).toContain("<key>PATH</key><string>/a&amp;b</string>");
});

test("a scheduled task is the user's own, and quotes as Windows does", () => {
  const command = ["C:\\Program Files\\node.exe", "C:\\bin.js"];
  const xml = scheduler("caretgate", "C:\\data", "PC\\me").unit({ command, flags: ["--agents", "C:\\R & D\\"] });
  expect(xml).toContain("<LogonTrigger><UserId>PC\\me</UserId></LogonTrigger>");
  expect(xml).toContain('<Command>"C:\\Program Files\\node.exe"</Command>');
  expect(xml).toContain('<Arguments>C:\\bin.js start --scheduled --agents "C:\\R &amp; D\\\\"</Arguments>');
});
