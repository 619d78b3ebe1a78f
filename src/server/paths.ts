// What is done for a request whose path is not quite a route.
import type { Dialects } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";

const VERSION_BEFORE_ANOTHER = /^\/v\d\w*(?=\/v\d\w*\/)/;

/** Parts of the vendors' APIs that Cursor has nothing for, by the first segment after the version. */
const ABSENT = new Map([
  ["embeddings", "embedding models"],
  ["rerank", "reranking models"],
  ["moderations", "moderation models"],
  ["completions", "plain completions; use /v1/chat/completions"],
  ["images", "API for making images"],
  ["videos", "API for making videos"],
  ["audio", "speech or transcription"],
  ["realtime", "realtime API"],
  ["files", "store of files; send a file's data in the message"],
  ["uploads", "store of files; send a file's data in the message"],
  ["vector_stores", "vector stores"],
  ["cachedContents", "cached content; send the contents themselves"],
  ["batches", "batch API"],
  ["fine_tuning", "fine-tuning"],
]);

/** Other paths for such things, and what they are for. */
const ABSENT_ELSEWHERE: readonly [RegExp, string | undefined][] = [
  [/:(embedContent|batchEmbedContents)$/, ABSENT.get("embeddings")],
  [/^(\/v1)?\/upload\//, ABSENT.get("files")],
  [/^\/v1\/messages\/batches|:batchGenerateContent$/, ABSENT.get("batches")],
];

/** Makes a function that mends the URL of a client whose base URL has `/v1` missing or doubled. */
export function urlMender(dialects: Dialects): (url: string) => string {
  const paths = dialects.flatMap(({ routes }) => routes.map(({ path }) => path));
  const underV1 = new Set([
    "models",
    ...ABSENT.keys(),
    ...paths.filter((path) => path.startsWith("/v1/")).map(resourceOf),
  ]);
  return (given) => {
    // Google's libraries put a model's name in the path as it is, and an agent's has a slash.
    const url = given.replace("/models/agent/", "/models/agent%2F");
    return underV1.has(firstSegmentOf(url)) ? `/v1${url}` : url.replace(VERSION_BEFORE_ANOTHER, "");
  };
}

export function noSuchRoute(method: string, path: string): CaretgateError {
  const absent = ABSENT.get(resourceOf(path)) ?? ABSENT_ELSEWHERE.find(([pattern]) => pattern.test(path))?.[1];
  const why = absent ? `Cursor has no ${absent}.` : "The API is under /v1.";
  return new CaretgateError("not_found", `There is no route ${method} ${path}. ${why}`);
}

function resourceOf(path: string): string {
  return firstSegmentOf(path.replace(/^\/v1\w*/, ""));
}

function firstSegmentOf(url: string): string {
  return /^\/([^/?]*)/.exec(url)?.[1] ?? "";
}
