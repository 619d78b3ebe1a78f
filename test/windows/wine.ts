// Runs the installed command on Node for Windows, in the Wine prefix that scripts/with-windows.js prepares.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { execa } from "execa";
import { scratchDir } from "../support/command.ts";
import { tree } from "../support/tree.ts";

const prefix = process.env.WINDOWS_PREFIX;
if (!prefix) throw new Error("Run this suite with: npm run test:windows");

export const DRIVE = join(prefix, "drive_c");
export const onWindows = (path) => `C:\\${relative(DRIVE, path).replaceAll("/", "\\")}`;

/** Wine fails a connection on which TCP keep-alive has been set. */
const NO_KEEP_ALIVE = `const { TCP } = process.binding("tcp_wrap"); TCP.prototype.setKeepAlive = () => 0;`;

const options = (env = {}) => ({
  cwd: DRIVE,
  extendEnv: false,
  env: {
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    CURSOR_BACKEND_URL: process.env.CURSOR_BACKEND_URL,
    LANG: "C.UTF-8",
    WINEPREFIX: prefix,
    WINEDEBUG: "-all",
    WINEDLLOVERRIDES: "mscoree,mshtml,winemenubuilder.exe=",
    WINEPATH: "C:\\node",
    NODE_OPTIONS: "--no-deprecation --require C:/no-keep-alive.cjs",
    ...env,
  },
});

export async function boot() {
  tree({ "no-keep-alive.cjs": NO_KEEP_ALIVE }, DRIVE);
  const quiet = { ...options(), stdio: "ignore" } as const;
  // Otherwise Wine starts and stops its services around each command.
  await execa("wineserver", ["--persistent"], quiet);
  await execa("wine", ["wineboot", "--init"], quiet);
  await execa("wine", ["winecfg", "-v", "win10"], quiet);
}

/** Ends every process of this prefix. */
export const shutDown = () => execa("wineserver", ["--kill"], options());

/** Output goes by way of files, since Node under Wine cannot write to a Linux pipe. */
export async function node(args: string[], env?) {
  const [stdout, stderr] = ["stdout", "stderr"].map((name) => join(scratchDir(), name));
  const command = ["-c", 'exec wine "$@" >"$OUT" 2>"$ERR"', "sh", "C:\\node\\node.exe", ...args];
  const { exitCode } = await execa("sh", command, {
    ...options({ ...env, OUT: stdout, ERR: stderr }),
    stdio: "ignore",
    reject: false,
  });
  const read = (file) => readFileSync(file, "utf8").trimEnd();
  return { exitCode, stdout: read(stdout), stderr: read(stderr) };
}

export const caretgate = (args: string[], env?) =>
  node(["C:\\app\\node_modules\\caretgate\\dist\\cli\\bin.js", ...args], env);
