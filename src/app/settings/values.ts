// The kinds of value that a setting can have. Every source gives text, the YAML file too, so one schema reads them all.
import { z } from "zod";
import { parseYamlValue } from "../../files/yaml.ts";

export interface Kind<T> {
  readonly schema: z.ZodType<T>;
  /** Completes "must be …". */
  readonly allowed: string;
  /** It can hold a password, so an error does not quote it. */
  readonly isPrivate?: true;
}

const word = z.string().trim();

export function text(allowed: string): Kind<string> {
  return { schema: word.min(1), allowed };
}

export const toggle: Kind<boolean> = { schema: word.pipe(z.stringbool()), allowed: "true or false" };

export function oneOf<const T extends string>(...names: readonly T[]): Kind<T> {
  return {
    schema: word.toLowerCase().pipe(z.enum(names)),
    // `Intl.ListFormat` would read megabytes of locale data at every start.
    allowed: `${names.slice(0, -1).join(", ")} or ${names.at(-1)}`,
  };
}

export function wholeNumber(min: number, max?: number): Kind<number> {
  return {
    schema: word
      .regex(/^\d+$/)
      .transform(Number)
      .pipe(
        z
          .int()
          .min(min)
          .max(max ?? Number.MAX_SAFE_INTEGER),
      ),
    allowed: `a whole number ${max === undefined ? `of ${min} or more` : `from ${min} to ${max}`}`,
  };
}

const amount = word
  .regex(/^\$?(\d+(\.\d*)?|\.\d+)$/)
  .transform((value) => Number(value.replace("$", "")))
  .pipe(z.number().max(1e12));

export const dollars: Kind<number> = { schema: amount, allowed: "an amount of US dollars, such as 20 or 2.50" };

export const rates: Kind<{ input: number; output: number; cacheRead?: number; cacheWrite?: number }> = {
  schema: z
    .record(z.string(), amount)
    .transform((given) => Object.fromEntries(Object.entries(given).map(([key, rate]) => [fold(key), rate])))
    .pipe(
      z.strictObject({
        input: z.number(),
        output: z.number(),
        cacheread: z.number().optional(),
        cachewrite: z.number().optional(),
      }),
    )
    .transform(({ cacheread, cachewrite, ...rest }) => ({ ...rest, cacheRead: cacheread, cacheWrite: cachewrite })),
  allowed: "dollars for a million tokens, such as {input: 3, output: 15}, with cacheRead and cacheWrite if you wish",
};

/** `dataDir`, `data-dir` and `DATA_DIR` are one key. */
export function fold(key: string): string {
  return key.toLowerCase().replace(/[\s_-]/g, "");
}

const DAY_MS = 86_400_000;
const UNIT_MS: Units = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };
const UNIT_BYTES: Units = { kb: 1e3, mb: 1e6, gb: 1e9, kib: 2 ** 10, mib: 2 ** 20, gib: 2 ** 30 };

type Units = Readonly<Record<string, number>>;

/** A bare number is refused, since it could be in any of the units. */
function quantity(units: Units, max: number): z.ZodType<number> {
  return word
    .toLowerCase()
    .transform((value) => {
      const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(value) ?? [];
      return Math.round(Number(amount) * (units[unit] ?? Number.NaN));
    })
    .pipe(z.number().min(1).max(max));
}

/** In milliseconds. */
export function timeUpTo(days: number): Kind<number> {
  return {
    schema: quantity(UNIT_MS, days * DAY_MS),
    allowed: `a time with its unit, such as 90s, 5m or 2h, from 1ms to ${days}d`,
  };
}

/** For a timer. Node fires one of 2³¹ ms or more at once. */
export const duration: Kind<number> = timeUpTo(24);

/** In bytes. */
export const size: Kind<number> = {
  schema: quantity(UNIT_BYTES, Number.MAX_SAFE_INTEGER),
  allowed: "a size with its unit, such as 500MB or 2GB",
};

export function urlOf(...schemes: readonly string[]): Kind<string> {
  return {
    schema: word.regex(new RegExp(`^(${schemes.join("|")})://`, "i")).transform((url) => url.replace(/\/$/, "")),
    allowed: `a URL that starts with ${schemes[0]}://`,
    isPrivate: true,
  };
}

/** Browsers send an origin in lower case and without a final slash, and it is matched exactly. */
export const origin: Kind<string> = {
  schema: word
    .toLowerCase()
    .regex(/^(\*|[a-z][a-z\d+.-]*:\/\/[^\s/*]+\/?)$/)
    .transform((value) => value.replace(/\/$/, "")),
  allowed: "an origin such as http://localhost:3000, or *",
};

/** A YAML list, or text with commas between the items. */
export function listOf<T>(item: Kind<T>): Kind<T[]> {
  return {
    schema: z.preprocess((value) => (typeof value === "string" ? value.split(",") : value), z.array(item.schema)),
    allowed: `a list in which each item is ${item.allowed}`,
  };
}

/** A YAML mapping, or text such as `{a: b, c: d}`. */
export function mappingTo<T>(value: Kind<T>): Kind<Record<string, T>> {
  const read = (given: unknown): unknown => {
    if (typeof given !== "string") return given;
    try {
      return parseYamlValue(given);
    } catch {
      return given;
    }
  };
  return {
    schema: z.preprocess(read, z.record(z.string(), value.schema)),
    allowed: `a mapping, such as {name: value}, in which each value is ${value.allowed}`,
  };
}
