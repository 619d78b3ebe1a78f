// The settings of the built-in channels.
import { z } from "zod";
import type { Channel } from "../agents/definitions/define-channel.ts";
import { failure } from "../core/failure.ts";
import { checked } from "../files/mistakes.ts";

/** A variable that was pasted or read from a file often ends in a line break. */
export const secret = z.string().trim().min(1);

export const httpUrl = z
  .url({ protocol: /^https?$/, error: "must be an http or https URL." })
  .refine((url) => !URL.parse(url)?.username, "cannot hold a name or password.");

export const apiUrl = httpUrl.transform((url) => url.replace(/\/+$/, ""));

/**
 * Checks the options, and makes the channel. A secret that is named and has no value, as when its variable is not set,
 * turns the channel off: an agent must load on machines that have none of its secrets.
 */
export function configured<Options, State>(
  schema: z.ZodType<Options>,
  given: unknown,
  secrets: readonly string[],
  make: (options: Options) => Channel<State>,
): Channel {
  const unset = Object.entries(given ?? {}).flatMap(([name, value]) =>
    secrets.includes(name) && !String(value ?? "").trim() ? name : [],
  );
  const standIns = Object.fromEntries(unset.map((name) => [name, "0000"]));
  let options: Options;
  try {
    options = checked(schema, { ...(given as object), ...standIns }, () => "");
  } catch (caught) {
    // Only the first line of a module's failure is shown.
    throw failure((caught as Error).message.replaceAll("\n", " "));
  }
  if (unset.length === 0) return make(options) as Channel;
  return { disabled: `${unset.join(" and ")} ${unset.length > 1 ? "are" : "is"} not set` };
}
