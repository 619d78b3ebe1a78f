import { stripVTControlCharacters } from "node:util";

const SDK_LINE = /^\d\d:\d\d:\d\d\.\d{3} (INFO|DEBUG) /;

/**
 * Cursor's SDK reports its set-up through `console.log`, and has no setting for that. Standard output is the
 * command's own, so those lines go to standard error when debugging, and otherwise nowhere.
 */
export function divertSdkChatter(debug: boolean): void {
  const { log } = console;
  console.log = (...args: unknown[]): void => {
    const [line] = args;
    if (typeof line !== "string" || !SDK_LINE.test(stripVTControlCharacters(line))) log(...args);
    else if (debug) console.error(...args);
  };
}
