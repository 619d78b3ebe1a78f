// The spellings that Google's API accepts beside the usual ones.
import { z } from "zod";
import { isJsonObject } from "../common/parse.ts";

export function camelCase(field: string): string {
  return field.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

/** Google takes a field's name in snake case too, and null for a field that is not set. */
export function withUsualNames(value: unknown): unknown {
  if (!isJsonObject(value)) return value;
  const isUsual = (field: string): boolean => !field.includes("_") && value[field] !== null;
  if (Object.keys(value).every(isUsual)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([field, inner]) => (inner === null ? [] : [[camelCase(field), inner]])),
  );
}

export function fields<Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema>> {
  return z.preprocess(withUsualNames, schema) as z.ZodType<z.output<Schema>>;
}

/** Google takes a lone item in place of a list. */
export function repeated<T>(items: z.ZodType<T[]>): z.ZodType<T[]> {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), items);
}
