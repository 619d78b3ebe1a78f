import { posix, win32 } from "node:path";
import { describe, expect, test } from "vitest";
import { agentPolicy, gatewayPolicy, idleRules } from "../../src/policy/index.ts";
import { rules } from "./judge.ts";

const r = String.raw;
const LINKS = { "c:\\work\\app\\junction": "\\\\?\\C:\\Users\\me\\.ssh\\", "c:\\work\\app\\note": "sub\\..\\.env" };
const TRUE_NAMES = {
  "c:\\work\\app\\env~1": r`C:\work\app\.env`,
  "c:\\users\\me\\careth~1": r`C:\Users\me\.caretgate`,
  "s:\\": r`C:\Users\me`,
};

function windows(looked = []) {
  const look = (table) => (path) => {
    looked.push(path);
    return table[path.toLowerCase()];
  };
  const [readLink, trueName] = [look(LINKS), look(TRUE_NAMES)];
  const platform = { name: "win32", path: win32, shell: "powershell", home: () => r`C:\Users\me`, readLink, trueName };
  return { platform, workspace: r`C:\work\app`, secret: r`C:\Users\me\.caretgate` };
}

function unix(name) {
  const none = () => undefined;
  const platform = { name, path: posix, shell: "bash", home: () => "/Users/me", readLink: none, trueName: none };
  return { platform, workspace: "/work/app", secret: "/Users/me/.caretgate" };
}

async function actionsOn({ platform, workspace, secret }, yaml) {
  const protectedPaths = { secret: [secret], except: [], readOnly: [] };
  const policy = agentPolicy({ sources: [await rules(yaml)], protectedPaths, platform });
  return async (tool, args) =>
    (await policy.beforeTool({ tool, args, kind: "builtin" }, { caller: "me", workspace })).action;
}

/** The paths whose verdict is not the expected one. */
async function misjudged(system, yaml, expected, paths, tool = "write") {
  const action = await actionsOn(system, yaml);
  const actions = await Promise.all(paths.map(async (path) => [path, await action(tool, { path })]));
  return actions.filter(([, action]) => action !== expected);
}

const rule = (action, pattern, key = "path") =>
  `rules: [{ tool: write, args: { ${key}: '${pattern}' }, action: ${action} }]`;
const denying = (pattern) => `default: allow\n${rule("deny", pattern)}`;

const ENV_ON_WINDOWS = [
  ...[".env", r`sub\.ENV`, r`c:/WORK\app/.env`, r`C:\work\outside\.env`, r`..\outside\.env`, r`D:\.env`, r`\a\.env`],
  ...[r`\\host\share\.env`, "//host/share/a/.env", r`\\?\C:\work\app\.env`, r`\\.\C:\a\.env`, r`\??\C:\a\.env`],
  ...[r`\\?\UNC\host\share\.env`, ".env.", ".env . ", ".env::$DATA", ".env:copy", r`.env.\a`, "C:.env", r`~\.env`],
];

describe("on Windows", () => {
  test.for(["**/.env", r`**\.env`, r`**\.env{,.local}`])("%s denies the file by every name", async (pattern) => {
    const names = [...ENV_ON_WINDOWS, "ENV~1", "note"];
    expect(await misjudged(windows(), denying(pattern), "deny", names)).toEqual([]);
    expect(await misjudged(windows(), denying(pattern), "allow", [".env.example", r`D:\env`])).toEqual([]);
  });

  test.for([
    ...["~/.ssh", r`~\.ssh\*`, r`C:\Users\me\.ssh`, "c:/users/*/.ssh/", r`C:\Users\{me,you}\.ssh`],
    ...[r`\\?\C:\Users\me\.ssh\**`, "/Users/me/.ssh", r`C:\**\.ssh`, r`..\..\Users\me\.ssh`],
  ])("%s denies the folder by every name", async (pattern) => {
    const names = [
      ...[r`~\.ssh\id`, "~/.SSH/id", r`c:\users\ME\.ssh\id`, r`C:\Users\me.\.ssh \id`, r`junction\id`, r`S:\.ssh\id`],
      ...[r`\\localhost\c$\Users\me\.ssh\id`, r`C:\Users\me\.ssh::$INDEX_ALLOCATION\id`],
    ];
    expect(await misjudged(windows(), denying(pattern), "deny", names)).toEqual([]);
    expect(await misjudged(windows(), denying(pattern), "allow", [r`~\.sshd`, r`D:\.ssh\id`])).toEqual([]);
  });

  test("a pattern may name a share, and one that starts with a slash holds on every drive", async () => {
    const names = [r`\\HOST\share\keys\a`, r`\\?\UNC\host\share\keys\a`];
    expect(await misjudged(windows(), denying(r`\\host\share\keys`), "deny", names)).toEqual([]);
    expect(await misjudged(windows(), rule("allow", "/**/out/**"), "allow", [r`D:\a\out\b`, r`out\b`])).toEqual([]);
    expect(await misjudged(windows(), rule("allow", "/**/out/**"), "ask", [r`\\host\share\out\b`])).toEqual([]);
  });

  test.for(["src/**", r`src\**`, r`C:\work\app\src\**`])("%s allows that folder and no more", async (pattern) => {
    const inside = [r`src\a`, "SRC/a", r`c:\Work\App\src\b\c`, r`\\?\C:\work\app\src\a`];
    const outside = [r`src\..\a`, r`srcs\a`, r`D:\work\app\src\a`, r`\\host\c$\work\app\src\a`, r`src.\a`];
    expect(await misjudged(windows(), rule("allow", pattern), "allow", inside)).toEqual([]);
    expect(await misjudged(windows(), rule("allow", pattern), "ask", outside)).toEqual([]);
  });

  test("the workspace is read in any letter case, and the gateway's files and devices in none", async () => {
    expect(await misjudged(windows(), "rules: []", "allow", [r`c:\WORK\app\a`], "read")).toEqual([]);
    expect(await misjudged(windows(), "rules: []", "ask", [r`C:\work\apps`, r`D:\work\app`], "read")).toEqual([]);
    const closed = [
      ...[r`~\.CARETGATE\key`, r`~\.caretgate.\key`, r`~\CARETH~1\key`, r`\\?\C:\Users\me\.caretgate\key`],
      ...[r`\\pc\C$\Users\me\.caretgate\key`, r`\\.\pipe\a`, r`\\?\Volume{1}\a`, r`\\?\GLOBALROOT\a`, r`a\.. \b`],
    ];
    expect(await misjudged(windows(), "default: allow", "deny", closed, "read")).toEqual([]);
  });

  test("another machine's share is judged without a look at it", async () => {
    const looked = [];
    const paths = [r`\\host\share\a~1`, r`\\?\UNC\host\share\a`];
    expect(await misjudged(windows(looked), rule("deny", "/keys"), "ask", paths)).toEqual([]);
    expect(looked.filter((path) => path.includes("host"))).toEqual([]);
  });
});

describe("in PowerShell", () => {
  const DENIALS = `
  - { tool: shell, args: { command: ["git push *", "rm *", "Stop-Computer *"] }, action: deny }
  - { tool: write, args: { path: "**/.env" }, action: deny }`;
  const LISTED = `rules:${DENIALS}
  - { tool: shell, args: { command: ["git *", "npm test *", "echo *", '.\\build.cmd'] }, action: allow }
  - { tool: write, args: { path: out/** }, action: allow }`;
  const OPEN = `default: allow\nrules:${DENIALS}`;

  async function misread(yaml, expected, lines) {
    const action = await actionsOn(windows(), yaml);
    const actions = await Promise.all(lines.map(async (command) => [command, await action("shell", { command })]));
    return actions.filter(([, action]) => action !== expected);
  }

  test("a line of plain words is allowed when each of its commands is", async () => {
    const lines = [
      ...[
        "git status; git diff",
        r`git add src\a.ts && git commit -m "Fix (it); now"`,
        "git log --format='a b' | echo",
      ],
      ...["npm test > out/log 2>&1", "npm test 2>$null\r\ngit status", "cd app; npm test", "cd out && echo a > b"],
      r`.\build.cmd`,
    ];
    expect(await misread(LISTED, "allow", lines)).toEqual([]);
  });

  test("no pattern allows what PowerShell, cmd or Git Bash may read in another way", async () => {
    const operands = [
      ...[
        "(calc)",
        "$(calc)",
        '"$(calc)"',
        "@(calc)",
        "{calc}",
        "$a",
        "@a",
        "a,b",
        "`; calc",
        r`\; calc`,
        "a\rcalc",
        "& calc",
      ],
      ...[
        r`"a\" ; calc ; \""`,
        "'a\u2019; calc; \u2018'",
        "'a&calc'",
        "--% %A%",
        "<# a #>",
        "# a",
        "'a'b",
        "'a",
        "| calc",
      ],
      ...["> a", "*> a", "> out/*", r`> out\a`, "> out/a:b", "> /dev/null", "a>out/b", "> out/$a"],
    ];
    const lines = [
      ...operands.map((operand) => `echo ${operand}`),
      ...["timeout 5 npm test", "a=1; npm test", "set -e; npm test", "cd out; echo > a", "cd HKLM:; npm test"],
    ];
    expect(await misread(LISTED, "ask", lines)).toEqual([]);
  });

  test("a denial sees through letter case, extensions, aliases and other interpreters", async () => {
    const lines = [
      ...["GIT.EXE Push", r`C:\Git\git.exe push`, r`& "C:\Program Files\git.exe" push`, "g`it push", "$a = git push"],
      ...["if ($?) { git push }", "cmd /c git push", "pwsh -Command 'git push'", "iex 'git push'", "wsl git push"],
      `powershell -enc ${Buffer.from("git push", "utf16le").toString("base64")}`,
      ...["Remove-Item a", "ls | DEL", "stop-computer", "echo a > .ENV.", r`echo $a >> sub\.env`],
    ];
    expect(await misread(OPEN, "deny", lines)).toEqual([]);
  });

  test("where all else is allowed, what might be a denied command asks", async () => {
    const lines = [
      "& $a",
      "git $a",
      "[IO.File]::Delete('a')",
      "start git push2",
      "sal g git",
      "cd..; ls > a",
      "D:; ls > a",
    ];
    expect(await misread(OPEN, "ask", lines)).toEqual([]);
    expect(await misread("default: allow", "ask", ['echo "$(ls > a)"', "ls > $a"])).toEqual([]);
    expect(await misread("default: allow", "allow", ["$env:CI = 1; npm test"])).toEqual([]);
  });

  test.for([
    ["shell", ["powershell.exe", "-NoProfile", "-Command", "git status; git push"]],
    ["shell", [r`C:\Windows\System32\cmd.exe`, "/c", "git push"]],
    ["shell", r`C:\Git\git.exe push`],
    ["shell", r`& 'C:\Program Files\git.exe' push`],
    ["shell", "git status; if ($?) { git push }"],
    ["shell", "stop-computer -Force"],
    ["PowerShell", "Remove-Item a"],
  ])("a gateway's client is denied %s %j", async ([tool, command]) => {
    const policy = gatewayPolicy(await rules(`rules:${DENIALS.replace("shell", "[shell, powershell]")}`));
    const { action } = await policy.beforeTool({ tool, args: { command }, kind: "client" }, { caller: "me" });
    expect(action).toBe("deny");
  });
});

test("on macOS a denial holds under the disk's other spellings, and an allow is exact", async () => {
  const names = [
    ...["~/.SSH/id", "~/.ſſh/id", "~/.s\u200Csh/id", "/System/Volumes/Data/Users/me/.ssh/id"],
    ...[
      "/.nofollow/Users/me/.ssh/id",
      "/.vol/16777220/2",
      "~/cafe\u0301/a",
      "/system/volumes/data/users/me/.caretgate",
    ],
  ];
  expect(await misjudged(unix("darwin"), denying("~/{.ssh,caf\u00e9}"), "deny", names)).toEqual([]);
  expect(await misjudged(unix("darwin"), rule("allow", "src/**"), "ask", ["SRC/a"])).toEqual([]);
});

test("on Linux a pattern's backslash is an escape or a separator, and a path's is a letter", async () => {
  const linux = unix("linux");
  expect(await misjudged(linux, denying(r`**\.env`), "deny", ["a/.env"])).toEqual([]);
  expect(await misjudged(linux, denying(r`**/*\.pem`), "deny", ["a/b.pem"])).toEqual([]);
  expect(await misjudged(linux, denying("**/.env"), "allow", [".env.", ".env:a", r`a\.env`])).toEqual([]);
  expect(await misjudged(linux, rule("allow", r`src\**`), "allow", ["src/a"])).toEqual([]);
  expect(await misjudged(linux, rule("allow", r`app/\[id\]/*`), "allow", ["app/[id]/a"])).toEqual([]);
  expect(await misjudged(linux, rule("allow", r`app/\[id]/*`), "ask", ["app/i/a", r`app\[id]\a`])).toEqual([]);
});

test.for([
  ["**/.env", [...ENV_ON_WINDOWS, "/home/me/.env"], [r`C:\a\.env.example`]],
  [r`**\.env`, [r`C:\a\.env`, "/a/.env"], ["/a/env"]],
  [r`~\.ssh`, [r`C:\Users\me\.ssh\id`, "/home/me/.ssh/id"], ["/a/ssh"]],
  [r`D:\keys\*`, ["d:/keys/a", r`\\?\D:\keys\a`, "/d/keys/a", "/mnt/d/keys/a", r`\\pc\d$\keys\a`], [r`C:\keys\a`]],
  [r`\\host\share`, [r`\\host\share\a`, r`\\?\UNC\host\share\a`], [r`\\host\other\a`]],
])("on the gateway %s holds for a client on any system", async ([pattern, denied, allowed]) => {
  const policy = gatewayPolicy(await rules(rule("deny", pattern, "file_path")));
  const passed = [];
  for (const file_path of [...denied, ...allowed]) {
    const { action } = await policy.beforeTool(
      { tool: "Write", args: { file_path }, kind: "client" },
      { caller: "me" },
    );
    if (action === "allow") passed.push(file_path);
  }
  expect(passed).toEqual(allowed);
});

test.for([r`%USERPROFILE%\.ssh`, r`$env:APPDATA\a`, "$HOME/.ssh"])("the variable in %s is a mistake", async (path) => {
  expect(idleRules(await rules(rule("deny", path)), [])).toEqual([expect.stringContaining("is not expanded")]);
});
