// The texts of one command that rules are matched against.
import { matchesText } from "../patterns.ts";
import { type Assignment, joined, type PlainForm, type ShellCommand, type Word } from "./line.ts";
import { programOf, type Run } from "./wrappers.ts";

/** One of the assignments that a pattern starts with. */
const ASSIGNMENT = /([A-Za-z_]\w*)=((?:"[^"]*"|'[^']*'|[^\s"'])*)(?: +|$)/gy;

/** The forms for an `allow` rule, from a command's layers of transparent wrappers. */
export function plainForms(layers: readonly Run[]): PlainForm[] {
  return layers.flatMap(({ assignments, words }, depth) => {
    const [name] = words;
    if (name && (!name.fixed || /\s|(^|[\\/])\.\.[\\/]/.test(name.value))) return [];
    const unquoted = words.some(({ value }) => /\s/.test(value)) ? [] : [joined(words)];
    return [joined(words, "text"), ...unquoted].map((text) => ({ assignments, text, isUnwrapped: depth > 0 }));
  });
}

/** The forms for an `ask` or `deny` rule, from each command that may run. */
export function restrictedForms(commands: readonly (readonly Word[])[]): Pick<ShellCommand, "disguised" | "starts"> {
  const spellings = commands.flatMap((words) => [
    words,
    words.map((word, index) => (index ? word : { ...word, value: programOf(words) })),
  ]);
  return {
    disguised: [joined(commands[0] ?? [], "text"), ...spellings.map((words) => joined(words))],
    starts: spellings.flatMap(startOf),
  };
}

function startOf(words: readonly Word[]): string[] {
  const open = words.findIndex(({ fixed }) => !fixed);
  if (open <= 0) return open < 0 ? [] : [""];
  const known = /^[\w./-]*/.exec(words[open]?.text ?? "")?.[0];
  return [`${joined(words.slice(0, open))} ${known}`];
}

/** The pattern has to name exactly the variables that the form sets, in any order. A `*` never stands for one. */
export function allowsCommand(pattern: string, { assignments, text }: PlainForm): boolean {
  const named = [...pattern.matchAll(ASSIGNMENT)];
  const fits = ([, name, wanted = ""]: RegExpMatchArray, given: Assignment): boolean => {
    const unquoted = wanted.replace(/"([^"]*)"|'([^']*)'/g, "$1$2");
    return name === given.name && (given.fixed ? matchesText(unquoted, given.value) : matchesText(wanted, given.text));
  };
  return (
    named.every((one) => assignments.some((given) => fits(one, given))) &&
    assignments.every((given) => named.some((one) => fits(one, given))) &&
    matchesText(pattern.replace(ASSIGNMENT, ""), text)
  );
}
