// Loads users' TypeScript and JavaScript with Node itself.
import { registerHooks } from "node:module";
import { extname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { withTimeout } from "../core/async/timeout.ts";
import { failure } from "../core/failure.ts";
import { runUserCode } from "./user-code.ts";

export const MODULE_EXTENSION = /\.m?[jt]s$/i;

/** Gives a file's default export. */
export type Importer = (file: string) => Promise<unknown>;

const LOAD_TIMEOUT_MS = 30_000;
/** Node keeps a module for ever under its URL, so each importer marks its URLs with its own number. */
const MARK = /\?caretgate=(\d+)$/;
const LIBRARY = new URL(`../index${extname(import.meta.url)}`, import.meta.url).href;

const listeners: ((file: string) => void)[] = [];

/** Loads files afresh, and so the files that they import by path. `onFile` is told of each before it is read. */
export function newImporter(onFile: (file: string) => void = () => {}): Importer {
  if (listeners.length === 0) hookImports();
  const mark = `?caretgate=${listeners.push(onFile) - 1}`;
  return async (file) => {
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

function hookImports(): void {
  registerHooks({
    resolve(specifier, context, next) {
      const [mark, number] = MARK.exec(specifier) ?? MARK.exec(context.parentURL ?? "") ?? [];
      if (!mark) return next(specifier, context);

      if (/^(caretgate|zod(\/.*)?)$/.test(specifier)) {
        try {
          return next(specifier, context);
        } catch {
          return next(specifier === "caretgate" ? LIBRARY : specifier, { ...context, parentURL: import.meta.url });
        }
      }
      const resolved = next(specifier, context);
      const url = resolved.url.replace(MARK, "");
      if (!/^(\.|\/|file:)/.test(specifier) || url.includes("/node_modules/")) return resolved;
      listeners[Number(number)]?.(fileURLToPath(url));
      // Stating the format spares the folder a package.json, and the user a warning about it.
      const format = /ts$/i.test(url) ? "module-typescript" : "module";
      return { ...resolved, url: url + mark, ...(MODULE_EXTENSION.test(url) && { format }) };
    },
  });
}
