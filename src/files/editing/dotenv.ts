// A `.env` file. A setting is one variable, whose value needs no quotes.
import { parseEnv } from "node:util";
import { type Format, lineEndOf, type Path, removeLines, splice } from "./format.ts";

export const DOTENV_FORMAT: Format = {
  blank: "",
  parse: (text) => ({ ...parseEnv(text) }),
  set: (text, path, value) => put(text, path, `${path[0]}=${value}`),
  restore(text, path, original) {
    const [now, was] = [rangeOf(text, path), rangeOf(original, path)];
    if (was) return put(text, path, original.slice(...was));
    return now ? removeLines(text, ...now) : text;
  },
};

/** Of two lines for one variable, the last counts. */
function rangeOf(text: string, [name]: Path): [number, number] | undefined {
  const lines = text.matchAll(new RegExp(`(?<=^[ \\t]*(?:export[ \\t]+)?)${name}[ \\t]*=.*?(?=[ \\t]+#|$)`, "gm"));
  const last = [...lines].at(-1);
  return last && [last.index, last.index + last[0].length];
}

function put(text: string, path: Path, line: string): string {
  const range = rangeOf(text, path);
  if (range) return splice(text, ...range, line);
  if (text === "") return `${line}\n`;
  const end = text.search(/\r?\n$|$/);
  return splice(text, end, end, lineEndOf(text) + line);
}
