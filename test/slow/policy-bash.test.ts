// Checks the policy's reading of generated lines against what Bash does with them.
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { actsOf } from "../../src/policy/acts.ts";
import { agentPolicy } from "../../src/policy/index.ts";
import { HOST } from "../../src/policy/platform.ts";
import { rules } from "../policy/judge.ts";
import { tree } from "../support/tree.ts";

const SEED = 17;
const oneOf = fc.constantFrom;
const quoted = (script) => `'${script.replaceAll("'", "'\\''")}'`;

/** Lines made of these commands, in each construct that decides whether and where a command runs. */
async function linesOf(command, count) {
  const { list } = fc.letrec((tie) => {
    const around = (...shapes) => fc.tuple(oneOf(...shapes), tie("list"), tie("list"), tie("list"));
    const compound = around(
      (a) => `( ${a} )`,
      (a) => `{ ${a}; }`,
      (a) => `{ ! { ${a}; }; }`,
      (a) => `{ ${a}; } 2>/dev/null`,
      (a) => `{ { ${a}; } & wait; }`,
      (a) => `: "$( ${a} )"`,
      (a) => `bash -c ${quoted(a)}`,
      (a) => `eval ${quoted(a)}`,
      (a) => `for n in 1 2; do ${a}; done`,
      (a, b) => `while ${a}; do ${b}; break; done`,
      (a, b) => `if ${a}; then ${b}; fi`,
      (a, b, c) => `if ${a}; then ${b}; else ${c}; fi`,
      (a, b, c) => `if ${a}; then :; elif ${b}; then ${c}; fi`,
      (a, b) => `case a in a) ${a} ;& b) ${b} ;; esac`,
    ).map(([shape, ...parts]) => shape(...parts));
    const part = fc.oneof({ maxDepth: 2 }, { arbitrary: command, weight: 4 }, { arbitrary: compound, weight: 1 });
    const rest = fc.array(fc.tuple(oneOf(" && ", " && ", " || ", "; ", " | "), part), { maxLength: 3 });
    return { list: fc.tuple(part, rest).map((parts) => parts.flat(2).join("")) };
  });
  // Each @ becomes the name of a marker: the line's number, and then its own.
  return Array.from(await fc.sample(list, { seed: SEED, numRuns: count }), (line, index) => {
    let marker = 0;
    return line.replaceAll("@", () => `m${index}_${marker++}`);
  });
}

/** A workspace that is deep enough for every `cd ..` to stay in the scratch folder. */
function setUp() {
  const root = realpathSync(
    tree({ "bin/evil": '#!/bin/sh\n: > "$ROOT/ran-$1"', "bin/good": "#!/bin/sh", "far/a/x": "" }),
  );
  const workspace = tree({ "a/a/x": "", "a/b/x": "", "b/x": "" }, join(root, "d/".repeat(12)));
  const far = tree({ "a/x": "", "in/a/x": "" }, join(root, "e/".repeat(12)));
  symlinkSync(join(far, "in"), join(workspace, "out"));
  symlinkSync("a/b", join(workspace, "link"));
  for (const program of ["evil", "good"]) chmodSync(join(root, "bin", program), 0o755);

  /** Runs each line from the workspace, and gives the paths of the markers that were made. */
  function run(lines) {
    const env = { PATH: `${root}/bin:/usr/bin:/bin`, HOME: far, OLDPWD: far, FAR: far, ROOT: root };
    const input = `${lines.map((line) => `( eval ${quoted(line)} ) </dev/null >/dev/null 2>&1`).join("\n")}\ntrue`;
    execFileSync("bash", ["--norc"], { cwd: workspace, env, input });
    const markers = (folder) =>
      readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
        const path = join(folder, entry.name);
        return entry.isDirectory() ? markers(path) : /m\d+_\d+$/.test(entry.name) ? [path] : [];
      });
    return markers(root).map((path) => ({ path, line: lines[/m(\d+)_\d+$/.exec(path)[1]] }));
  }
  return { workspace: realpathSync(workspace), run };
}

test("each file that Bash writes was judged at its real path, or was known to be a guess", async () => {
  const { workspace, run } = setUp();
  const folder = oneOf("a", "a", "b", "..", "../b", "missing", "link", "link/..", "out", "out/../a", "-P link", "./a/");
  const command = fc.oneof(
    { arbitrary: folder.map((name) => `cd ${name}`), weight: 12 },
    { arbitrary: oneOf("echo > @", "echo >> a/@", "> @", "cd a > @", "{ cd a; } > @", "good $(cd a) > @"), weight: 14 },
    { arbitrary: oneOf("true", "false", "exit 1", "set -e", "set -P", "set -o pipefail", "time cd a"), weight: 5 },
    oneOf("cd", "cd -", "cd $FAR", "CDPATH=$FAR", "pushd a", "popd", "command cd a", "shopt -s lastpipe", "cd a b"),
  );
  const counts = { followed: 0, guessed: 0 };
  const missed = run(await linesOf(command, 500)).filter(({ path, line }) => {
    const use = { tool: "shell", kind: "builtin", args: { command: line } };
    const name = /m\d+_\d+$/.exec(path)[0];
    const acts = actsOf(use, { caller: "me", workspace, platform: HOST }).filter(({ args }) =>
      args.path?.endsWith(name),
    );
    const isGuess = acts.some(({ guessed }) => guessed);
    counts[isGuess ? "guessed" : "followed"]++;
    return !isGuess && !acts.some(({ place }) => place.real.includes(path));
  });
  expect(missed).toEqual([]);
  expect(counts.followed).toBeGreaterThan(2 * counts.guessed);
});

test("no line that is allowed runs a program or writes a file that the policy does not allow", async () => {
  const { workspace, run } = setUp();
  const source = await rules(`rules:
    - { tool: shell, args: { command: ["{,CI=* }good *", "{echo,read,eval} *"] }, action: allow }
    - { tool: write, args: { path: "a/**" }, action: allow }`);
  const policy = agentPolicy({ sources: [source], protectedPaths: { secret: [], except: [], readOnly: [] } });
  const payload = "'x[$(evil @)]'";
  const prefix = oneOf(
    "",
    "timeout 9 ",
    "nice -n 1 ",
    "env ",
    "CI=1 ",
    "env CI=1 ",
    "command ",
    "nohup ",
    "stdbuf -oL ",
  );
  const command = fc.oneof(
    {
      arbitrary: fc.tuple(prefix, prefix, oneOf("good", "good", "good", "evil @")).map((it) => it.join("")),
      weight: 2,
    },
    oneOf("cd a", "cd a", "cd out", "cd link/..", "echo > @", "echo > a/@", "set -e", "true"),
    oneOf("i=1", "i=$((i + 1))", `i=${payload}`, `read i <<< ${payload}`, `for i in ${payload}; do :; done`, "j=-v"),
    oneOf(
      "echo $((i))",
      "((i++))",
      "[[ $i -gt 0 ]]",
      `echo \${j:i}`,
      `echo \${j[i]}`,
      '[ "$j" "$i" ]',
      '[ "$i" -gt 0 ]',
    ),
  );
  const lines = (await linesOf(command, 700)).map((line) => `i=0; ${line}`);
  const allowed = new Set();
  for (const command of lines) {
    const verdict = await policy.beforeTool(
      { tool: "shell", kind: "builtin", args: { command } },
      { caller: "me", workspace },
    );
    if (verdict.action === "allow") allowed.add(command);
  }
  const harm = run(lines).filter(({ path }) => !path.startsWith(join(workspace, "a/")));
  expect(harm.filter(({ line }) => allowed.has(line))).toEqual([]);
  expect(Math.min(allowed.size, harm.length)).toBeGreaterThan(80);
});
