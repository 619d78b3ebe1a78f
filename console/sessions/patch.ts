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
    const notes = header.filter((line) => !/^(index|---|\+\+\+) /.test(line));
    return { path: pathOf(names), lines: [...notes, ...body] };
  });
}

/** A renamed file has both its names. Git quotes an unusual name, and writes its bytes in octal. */
function pathOf(names: string): string {
  const [, quote, path] = /^("?)a\/(.*)\1 \1b\/\2\1$/s.exec(names) ?? [];
  if (!quote || path === undefined) return path ?? names;
  return path.replace(/(?:\\[23][0-7]{2})+/g, (octal) =>
    new TextDecoder().decode(Uint8Array.from(octal.split("\\").slice(1), (byte) => Number.parseInt(byte, 8))),
  );
}
