// A stand-in for `systemctl --user`. It records its calls, and starts a unit with only the variables that the unit gives.
import { spawn } from "node:child_process";
import { appendFileSync, openSync, readFileSync } from "node:fs";

const { HOME, SYSTEMCTL_ERROR } = process.env;
const [, verb, name] = process.argv.slice(2);
appendFileSync(`${HOME}/systemctl.log`, `${process.argv.slice(2).join(" ")}\n`);

if (SYSTEMCTL_ERROR) {
  console.error(SYSTEMCTL_ERROR);
  process.exit(1);
}

if (verb === "start") {
  const unit = readFileSync(`${HOME}/.config/systemd/user/${name}`, "utf8").replaceAll("%%", "%");
  const values = (key) => [...unit.matchAll(new RegExp(`^${key}=(.*)`, "gm"))].map(([, value]) => value);
  const words = (line) => line.match(/"(\\.|[^"])*"|\S+/g).map((word) => (word[0] === '"' ? JSON.parse(word) : word));
  const [program, ...args] = words(values("ExecStart")[0].replaceAll("$$", "$"));
  const env = Object.fromEntries(values("Environment").map((line) => words(line)[0].split(/=(.*)/, 2)));
  const log = openSync(values("StandardOutput")[0].replace("append:", ""), "a");
  spawn(program, args, { env: { HOME, ...env }, detached: true, stdio: ["ignore", log, log] }).unref();
}
