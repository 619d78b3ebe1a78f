// Splits what `git diff` prints into its files.

export interface FilePatch {
  readonly path: string;
  /** Notes such as "new file mode 100644", and then the hunks. */
  readonly lines: readonly string[];
}

const BINARY = "GIT binary patch";

export function filesOf(patch: string): readonly FilePatch[] {
  // Only a line feed ends a line of a patch. A file's own text may hold anything else.
  const [, ...files] = `\n${patch.replace(/\n$/, "")}`.split("\ndiff --git ");
  return files.map((file) => {
    const [names = "", ...lines] = file.split("\n");
    const start = lines.findIndex((line) => line.startsWith("@@") || line === BINARY);
    const header = start < 0 ? lines : lines.slice(0, start);
    const body = start < 0 ? [] : lines[start] === BINARY ? ["A binary file"] : lines.slice(start);
    const notes = header.filter((line) => !/^(index|---|\+\+\+|rename|similarity) /.test(line));
    return { path: pathOf(names, header), lines: [...notes, ...body] };
  });
}

/** A renamed file has both its names. */
function pathOf(names: string, header: readonly string[]): string {
  const renamed = header.flatMap((line) => /^rename (?:from|to) (.*)/s.exec(line)?.[1] ?? []);
  if (renamed.length > 0) return renamed.map(unquoted).join(" → ");
  const [, quote, path] = /^("?)a\/(.*)\1 \1b\/\2\1$/s.exec(names) ?? [];
  return path === undefined ? names : unquoted(quote + path + quote);
}

/** Git quotes an unusual name, and writes its bytes in octal. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  return name
    .slice(1, -1)
    .replace(/(?:\\[23][0-7]{2})+/g, (octal) =>
      new TextDecoder().decode(Uint8Array.from(octal.split("\\").slice(1), (byte) => Number.parseInt(byte, 8))),
    );
}
