// Programs that run another command, or a script.
import { type Assignment, joined, type Word } from "./line.ts";

/** A command's words, with the variables that it is given. */
export interface Run {
  readonly assignments: readonly Assignment[];
  readonly words: readonly Word[];
}

/** The wrappers that change nothing that a rule is about, each with the options and operands that it may have. */
const TRANSPARENT: ReadonlyMap<string, RegExp> = new Map([
  [
    "timeout",
    /^((-v|--(verbose|foreground|preserve-status)|(-[ks] ?|--(kill-after|signal)[= ])[\w.]+) )*\d[\d.]*[smhd]? /,
  ],
  ["nice", /^((-n ?|--adjustment=|-)\d+ )?/],
  ["stdbuf", /^(-[ioe] ?\w+ )+/],
  ["env", /^([A-Za-z_]\w*=\S* )*/],
  ["command", /^/],
  ["nohup", /^/],
  ["time", /^(-p )?/],
]);

/** Programs that run a command which comes somewhere after their own options. */
const WRAPPER =
  /^(builtin|busybox|command|doas|env|exec|find|ionice|nice|nohup|setsid|stdbuf|sudo|time|timeout|wsl|xargs)$/;
const MAX_WRAPPER_WORDS = 32;
const SHELL = /^(a|ba|da|k|z)?sh$/;

/** A program's name, without its folder or Windows' extension. */
export function programOf([name]: readonly Word[]): string {
  // Bash drops the backslashes of a Windows path that has no quotes.
  const path = name && /^([a-z]:|\.\.?)\\/i.test(name.text) ? name.text : (name?.value ?? "");
  return path.replace(/^.*[\\/]|\.(exe|com|cmd|bat)$/gis, "").toLowerCase();
}

/** The run itself, and then what is left as each transparent wrapper is taken off. */
export function layersOf(run: Run): Run[] {
  const layers = [run];
  for (const { assignments, words } of layers) {
    const [name, ...rest] = words;
    // Each word becomes one without spaces, and one that is expanded becomes one that no option matches.
    const options = rest
      .slice(0, MAX_WRAPPER_WORDS)
      .map(({ value, fixed }) => (fixed ? value.replace(/\s/g, "_") : "?"));
    const own = name?.fixed ? TRANSPARENT.get(name.value)?.exec(`${options.join(" ")} `)?.[0] : undefined;
    if (own === undefined || layers.length > MAX_WRAPPER_WORDS) break;
    const count = own.split(" ").length - 1;
    const program = rest[count];
    if (!program?.fixed || /^-|=/.test(program.value)) break;
    const added = name?.value === "env" ? rest.slice(0, count).map(assignmentOf) : [];
    layers.push({ assignments: [...assignments, ...added], words: rest.slice(count) });
  }
  return layers;
}

function assignmentOf({ value: whole }: Word): Assignment {
  const [name = "", value = ""] = whole.split(/=(.*)/s);
  return { name, text: value, value, fixed: true };
}

/** Every command that these words may run, themselves first. */
export function commandsIn(words: readonly Word[]): (readonly Word[])[] {
  const program = programOf(words);
  const onlyLooks = program === "command" && /^-[vV]$/.test(words[1]?.value ?? "");
  if (!WRAPPER.test(program) || onlyLooks) return [words];
  if (program !== "find") return words.slice(0, MAX_WRAPPER_WORDS).map((_word, index) => words.slice(index));

  // A word that is expanded may be `-exec`. Without quotes it may be the command too.
  const starts = words.flatMap(({ text, value, fixed }, index) => {
    if (fixed) return /^-(exec|ok)(dir)?$/.test(value) ? [index + 1] : [];
    return /^"[^"@]*"$/.test(text) ? [index + 1] : [index, index + 1];
  });
  const inner = [...new Set(starts)].filter((start) => start > 0 && start < words.length);
  return [words, ...inner.slice(0, MAX_WRAPPER_WORDS).flatMap((start) => commandsIn(words.slice(start)))];
}

/** The words that a command runs as a Bash script. They are none if a shell takes its script from its input. */
export function scriptOf(words: readonly Word[]): readonly Word[] | undefined {
  const program = programOf(words);
  if (program === "eval") return words.slice(1);
  if (program === "trap") return words.slice(1, -1);
  if (!SHELL.test(program) || joined(words.slice(1)) === "--version") return undefined;
  const flag = words.findIndex(({ value }) => /^-[a-zA-Z]+$/.test(value) && value.includes("c"));
  const operands = words.slice(Math.max(flag, 0) + 1).filter(({ value }) => !value.startsWith("-"));
  return flag < 0 && operands.length > 0 ? undefined : operands.slice(0, 1);
}

/** The line that a command gives to PowerShell or to `cmd`. */
export function windowsScriptOf(words: readonly Word[]): string | undefined {
  if (!/^(pwsh|powershell|cmd)$/.test(programOf(words))) return undefined;
  const flag = words.findIndex(({ value }) => /^(-c(o[a-z]*)?|\/+[ck])$/i.test(value) && !/^-con/i.test(value));
  const encoded = words.findIndex(({ value }) => /^-e(c|n[a-z]*)?$/i.test(value));
  if (flag < 0 && encoded > 0) return Buffer.from(words[encoded + 1]?.value ?? "", "base64").toString("utf16le");
  return joined(flag < 0 ? words.slice(1).filter(({ value }) => !value.startsWith("-")) : words.slice(flag + 1));
}
