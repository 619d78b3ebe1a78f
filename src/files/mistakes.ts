// Words for what is wrong in a user's file.
import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { failure } from "../core/failure.ts";

/** The one of `known` that `word` is probably a misspelling of. */
export function nearest(word: string, known: readonly string[]): string | undefined {
  const folded = known.map((name) => name.toLowerCase());
  const best = closest(word.toLowerCase(), folded) ?? "";
  return distance(word.toLowerCase(), best) <= Math.max(2, best.length / 3) ? known[folded.indexOf(best)] : undefined;
}

export function suggestion(word: string, known: readonly string[]): string {
  const meant = nearest(word, known);
  return meant ? `Did you mean ${meant}?` : `The choices are ${known.join(", ")}.`;
}

/** An object that refuses other keys, and suggests what was meant. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => `${JSON.stringify(key)} is not known. ${suggestion(key, known)}`).join(" ")
        : `must be an object with the keys ${known.join(", ")}.`,
  });
}

export function aFunction<T>(): z.ZodType<T> {
  return z.custom<T>((value) => typeof value === "function", "must be a function.");
}

/** Throws a line for each mistake, which starts with the place that `locate` gives for it. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, locate: (path: PropertyKey[]) => string): T {
  const result = schema.safeParse(value, { error: ({ input }) => (input === undefined ? "is missing." : undefined) });
  if (result.success) return result.data;
  const lines = result.error.issues.map((issue) => {
    const place = locate(issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path);
    return [place, z.core.toDotPath(issue.path), issue.message].filter(Boolean).join(": ");
  });
  throw failure(lines.join("\n"));
}
