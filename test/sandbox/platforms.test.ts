// What is made for macOS and Windows, as far as Linux can check it.
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { relayCommand } from "../../src/backends/sdk/workspace/hook-relay.ts";
import { inheritedVariables } from "../../src/core/environment.ts";
import { seatbeltArguments } from "../../src/sandbox/seatbelt.ts";

test("Seatbelt's profile denies by default, keeps the order of the bounds, and has no path in its text", () => {
  const work = '/work/a") (allow default';
  const rules = [
    { path: "/usr", access: "read" },
    { path: work, access: "write" },
    { path: `${work}/ci/agents`, access: "none" },
  ] as const;
  const [, profile, ...rest] = seatbeltArguments({ rules, links: [] }, [3128]);
  expect(profile).not.toMatch(/allow default|\/work/);
  const paths = Object.fromEntries(rest.filter((word) => word.includes("=")).map((word) => word.split("=")));
  const lines = profile.replace(/\(param "(\w+)"\)/g, (_, name) => paths[name]).split("\n");
  expect(lines[1]).toBe("(deny default)");
  expect(lines.filter((line) => /file-map-executable|unlink|remote tcp/.test(line))).toEqual([
    "(allow file-read* file-map-executable (subpath /usr))",
    `(allow file-read* file-map-executable file-write* (subpath ${work}))`,
    `(deny file-read* file-map-executable file-write* (subpath ${work}/ci/agents))`,
    `(deny file-write-unlink (literal ${work}))`,
    `(deny file-write-unlink (literal ${work}/ci))`,
    '(allow network-outbound (remote tcp "localhost:3128"))',
  ]);
});

test("Windows keeps the variables that it needs, in any letter case, and no secret", () => {
  const needed = { Path: "a", PATHEXT: "b", ComSpec: "c", APPDATA: "d", SystemRoot: "e" };
  const env = { ...needed, CURSOR_API_KEY: "secret", GIT_TOKEN: "secret" };
  expect([inheritedVariables(env, "win32"), inheritedVariables(env, "linux")]).toEqual([needed, {}]);
});

test("the script in the hook for Windows passes a question on, and prints its reply", async () => {
  const server = createServer((socket) => {
    let question = "";
    socket.on("data", (chunk) => {
      question += chunk;
      if (question.endsWith("\n")) socket.end(`Heard ${question}`);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const command = relayCommand((server.address() as AddressInfo).port, "token", "win32");
  // Windows PowerShell drops a double quote from a program's arguments.
  const [, program, script] = /^& '([^']+)' -e '([^"]+)'$/.exec(command) ?? [];
  const { stdout } = await execa(program, ["-e", script.replaceAll("''", "'")], { input: '{"a":"é"}\r\n' });
  expect(stdout).toBe('Heard token{"a":"é"}');
});
