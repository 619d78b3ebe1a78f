import { posix } from "node:path";
import { runInNewContext } from "node:vm";
import type { GrepArgs, WriteArgs } from "../../wire/gen/agent/v1/builtin_pb.ts";
import type { ExecServerMessage } from "../../wire/gen/agent/v1/exec_pb.ts";
import type { ExecResult } from "./refusals.ts";

/** Where Cursor saves what is too long to show the model at once. */
const SAVED = /\/agent-tools\/[^/]+$/;
const MAX_MEGABYTES = 4;
/** A pattern can take exponential time, and it runs on the thread that serves every request. */
const SEARCH_MS = 250;

/** The files that Cursor saves for the model during one run. They are only in memory, whatever their paths say. */
export class SavedFiles {
  readonly #texts = new Map<string, string>();
  /** How much has been written, with the paths. */
  #bytes = 0;

  /** Gives nothing for an exec that is not about such a file. */
  serve({ case: kind, value }: ExecServerMessage["args"]): ExecResult | undefined {
    if (kind === "write") return this.#write(value);
    if (kind === "read") return this.#read(value.path);
    return kind === "grep" ? this.#grep(value) : undefined;
  }

  #write({ path, fileText, fileBytes }: WriteArgs): ExecResult | undefined {
    if (!SAVED.test(absolute(path))) return undefined;
    const text = fileText || Buffer.from(fileBytes).toString();
    const bytes = this.#bytes + Buffer.byteLength(path) + Buffer.byteLength(text);
    if (bytes > MAX_MEGABYTES * 1e6) {
      const reason = `A run can save at most ${MAX_MEGABYTES} MB of files.`;
      return { case: "write", value: { result: { case: "error", value: { target: path, reason } } } };
    }
    this.#bytes = bytes;
    this.#texts.set(absolute(path), text);
    return { case: "write", value: { result: { case: "success", value: { path } } } };
  }

  #read(path: string): ExecResult | undefined {
    const content = this.#texts.get(absolute(path));
    if (content === undefined) return undefined;
    const size = { totalLines: content.split("\n").length, fileSize: BigInt(Buffer.byteLength(content)) };
    return { case: "read", value: { result: { case: "success", value: { path, content, ...size } } } };
  }

  #grep(args: GrepArgs): ExecResult | undefined {
    // A search of a wider folder is meant for the user's files.
    const searched = absolute(args.path ?? "");
    const texts = [...this.#texts].filter(([path]) => path === searched || posix.dirname(path) === searched);
    if (texts.length === 0) return undefined;
    try {
      const search = () => texts.map(([path, text]) => ({ path, lines: matchingLines(text, args) }));
      const found: ReturnType<typeof search> = runInNewContext("search()", { search }, { timeout: SEARCH_MS });
      const workspaces = { "/": { content: { files: found.filter(({ lines }) => lines.length > 0) } } };
      return { case: "grep", value: { result: { case: "success", value: { outputMode: "content", workspaces } } } };
    } catch (caught) {
      const reason = `The search failed: ${(caught as Error).message}`;
      return { case: "grep", value: { result: { case: "error", value: { reason } } } };
    }
  }
}

function absolute(path: string): string {
  return posix.resolve("/", path);
}

/** The lines that match, and as many around them as were asked for. */
function matchingLines(text: string, args: GrepArgs): { number: number; content: string; isContext: boolean }[] {
  const { context = 0, contextBefore = context, contextAfter = context } = args;
  const pattern = new RegExp(args.pattern, args.caseInsensitive ? "i" : "");
  const lines = text.split("\n").map((content, at) => ({ number: at + 1, content, isContext: !pattern.test(content) }));
  return lines.filter((_, at) =>
    lines.slice(Math.max(0, at - contextAfter), at + contextBefore + 1).some(({ isContext }) => !isContext),
  );
}
