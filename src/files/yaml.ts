import { createRequire } from "node:module";
import type * as Library from "yaml";
import { failure } from "../core/failure.ts";

/** Scalars stay text, so that a model named `5.10` is not read as a number. */
const OPTIONS = { schema: "failsafe", customTags: ["null" as const], logLevel: "error" as const };

export interface Yaml {
  readonly value: unknown;
  /** The line of the value at this path, whose keys may be in any letter case, or of the nearest one around it. */
  lineOf(path: readonly PropertyKey[]): number;
}

/** It is loaded when it is needed, since most people have no YAML. */
function library(): typeof Library {
  return createRequire(import.meta.url)("yaml");
}

/** Reads a value that does not come from a file. Throws if it is not valid. */
export function parseYamlValue(source: string): unknown {
  return library().parse(source, OPTIONS);
}

export function parseYaml(file: string, source: string): Yaml {
  const { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } = library();
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { ...OPTIONS, lineCounter });
  const lineAt = (node: unknown): number => lineCounter.linePos((isNode(node) && node.range?.[0]) || 0).line;
  const invalid = (problem: string): Error => failure(`${file}: not valid YAML. ${problem}.`);

  const error = document.errors[0] ?? document.warnings[0];
  if (error?.code === "MULTIPLE_DOCS") throw failure(`${file}: holds several YAML documents. Remove the extra "---".`);
  // The first line has the problem and its position. The rest quotes the file.
  if (error) throw invalid(error.message.replace(/:?\n.*/s, ""));
  visit(document, {
    Alias(_key, alias) {
      if (!alias.resolve(document)) throw invalid(`Put quotes around *${alias.source} at line ${lineAt(alias)}`);
    },
  });

  function lineOf(path: readonly PropertyKey[]): number {
    let node: unknown = document.contents;
    let line = lineAt(node);
    for (const step of path) {
      const isStep = (key: unknown): boolean => isScalar(key) && `${key}`.toLowerCase() === String(step).toLowerCase();
      const pair = isMap(node) ? node.items.find(({ key }) => isStep(key)) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      if (pair ?? node) line = lineAt(pair?.key ?? node);
    }
    return line;
  }

  try {
    return { value: document.toJS(), lineOf };
  } catch (caught) {
    throw invalid((caught as Error).message);
  }
}
