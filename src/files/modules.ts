// Loads users' TypeScript and JavaScript with Node itself.

import { readFileSync } from "node:fs";
import { createRequire, registerHooks, stripTypeScriptTypes } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { withTimeout } from "../core/async/timeout.ts";
import { failure } from "../core/failure.ts";
import { entryFile } from "../core/package-files.ts";
import { runUserCode } from "./user-code.ts";

export const MODULE_EXTENSION = /\.m?[jt]s$/i;

/** Gives a file's default export. */
export type Importer = (file: string) => Promise<unknown>;

const LOAD_TIMEOUT_MS = 30_000;
/** Node keeps a module for ever under its URL, so each importer marks its URLs with its own number. */
const MARK = /\?caretgate=(\d+)$/;
const BY_PATH = /^(\.|\/|file:)/;
/** The package's own entry points, for a project that has not installed it. */
const OWN = /^caretgate(\/channels)?$/;

/** Each importer's `onFile`, by its number, for as long as someone holds that importer. */
const listeners = new Map<number, WeakRef<(file: string) => void>>();
const forgetting = new FinalizationRegistry<number>((number) => listeners.delete(number));
let importers = 0;
let stripsInPackages = false;

/**
 * Loads files afresh, and so the files that they import by path. `onFile` is told of each before it is read, and of
 * the places where an import that is missing could appear.
 */
export function newImporter(onFile: (file: string) => void = () => {}): Importer {
  if (++importers === 1) hookImports();
  listeners.set(importers, new WeakRef(onFile));
  forgetting.register(onFile, importers);
  const mark = `?caretgate=${importers}`;
  return async (file) => {
    onFile(file);
    let module: { readonly default?: unknown };
    try {
      module = await withTimeout(
        LOAD_TIMEOUT_MS,
        runUserCode(file, () => import(pathToFileURL(file).href + mark)),
      );
    } catch (caught) {
      const line = caught instanceof Error && caught.stack?.split(`${pathToFileURL(file).href}${mark}:`)[1];
      const place = line ? `${file}:${Number.parseInt(line, 10)}` : file;
      throw failure(`${place}: could not be loaded. ${String(caught).split("\n")[0]}`);
    }
    if (module.default === undefined) throw failure(`${file}: has no default export. Add "export default { … }".`);
    return module.default;
  };
}

/** The files whose arrival could make an import resolve: the one that it names, or its package's manifest. */
function candidatesFor(specifier: string, parentUrl: string): string[] {
  if (BY_PATH.test(specifier)) return [fileURLToPath(new URL(specifier, parentUrl))];
  const name = specifier.split("/", specifier.startsWith("@") ? 2 : 1);
  return (createRequire(parentUrl).resolve.paths(specifier) ?? []).map((dir) => join(dir, ...name, "package.json"));
}

function hookImports(): void {
  registerHooks({
    resolve(specifier, context, next) {
      const [mark, number] = MARK.exec(specifier) ?? MARK.exec(context.parentURL ?? "") ?? [];
      if (!mark) return next(specifier, context);

      if (OWN.test(specifier) || /^zod(\/|$)/.test(specifier)) {
        try {
          return next(specifier, context);
        } catch {
          const own = pathToFileURL(entryFile(specifier === "caretgate" ? "index" : "channels/index")).href;
          return next(OWN.test(specifier) ? own : specifier, { ...context, parentURL: import.meta.url });
        }
      }
      const onFile = listeners.get(Number(number))?.deref();
      let resolved: ReturnType<typeof next>;
      try {
        resolved = next(specifier, context);
      } catch (caught) {
        for (const path of candidatesFor(specifier, context.parentURL ?? import.meta.url)) onFile?.(path);
        throw caught;
      }
      const url = resolved.url.replace(MARK, "");
      const isEntry = MARK.test(specifier);
      // An agent may itself be in a package. A path that leads into some other package is not part of it.
      const isLibrary = !isEntry && !["", packageOf(context.parentURL ?? "")].includes(packageOf(url));
      if (!BY_PATH.test(specifier) || isLibrary) return resolved;
      onFile?.(fileURLToPath(url));
      // Stating the format spares the folder a package.json, and the user a warning about it.
      const format = /ts$/i.test(url) ? "module-typescript" : "module";
      if (format === "module-typescript" && packageOf(url)) stripTypesInPackages();
      return { ...resolved, url: url + mark, ...(MODULE_EXTENSION.test(url) && { format }) };
    },
  });
}

/** The folder of the installed package that a file is in, or "" if it is in none. */
function packageOf(url: string): string {
  return /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(url)?.[0] ?? "";
}

/** Node refuses to strip types under `node_modules`, so for users' files there it is done here. */
function stripTypesInPackages(): void {
  if (stripsInPackages) return;
  stripsInPackages = true;
  registerHooks({
    load(url, context, next) {
      if (context.format !== "module-typescript" || !MARK.test(url) || !packageOf(url)) return next(url, context);
      const source = stripTypeScriptTypes(readFileSync(new URL(url), "utf8"), { sourceUrl: url });
      return { format: "module", source, shortCircuit: true };
    },
  });
}
