// Finds the gateway that a client should use, and asks it, or else Cursor, for the account's models.

import { z } from "zod";
import { originOf } from "../../app/address.ts";
import type { GatewayKey } from "../../app/gateway-key.ts";
import { portOf, runningGateways } from "../../app/running.ts";
import type { Settings } from "../../app/settings/table.ts";
import { SHELL } from "../../app/shell-line.ts";
import { commandLine } from "../../core/advice.ts";
import { failure, hasCode } from "../../core/failure.ts";
import { fetchDirectly } from "../../core/proxy/http1.ts";
import { offerSignIn } from "../sign-in.ts";
import type { Target } from "./client.ts";
import { type ModelSource, targetOf, type Wanted } from "./offer.ts";

const PROBE_TIMEOUT_MS = 5000;

const refusal = z.object({ error: z.object({ message: z.string() }) });
const listing = z.object({ data: z.array(z.object({ id: z.string(), alias_of: z.string().nullish() })) });
const entry = z.object({
  display_name: z.string(),
  context_window: z.number(),
  parameters: z.array(z.object({ id: z.string(), values: z.array(z.string()) })),
});

/** The settings, and whether a flag gave the address in them. */
export type Whereabouts = Settings & { readonly isAddressGiven: boolean };

export interface Address {
  readonly url: string;
  readonly isRunning: boolean;
}

/** The configured address or, unless a flag gave that, wherever the data folder's own lasting gateway listens. */
export async function findGateway({ host, port, dataDir, demo, isAddressGiven }: Whereabouts): Promise<Address> {
  const lasting = isAddressGiven ? [] : runningGateways(dataDir).filter(({ mode }) => mode !== "private");
  // A demo on another port is used only if one was asked for.
  const recorded =
    lasting.find((gateway) => portOf(gateway) === port) ?? lasting.find((gateway) => gateway.demo === demo);
  if (recorded) return { url: recorded.url, isRunning: true };
  const url = originOf(host, port);
  return { url, isRunning: port !== 0 && (await isGatewayAt(url)) };
}

/** A command that starts a gateway where `findGateway` has found none. */
export function startLine(command: string, { host, port, demo, isAddressGiven }: Whereabouts): string {
  const address = isAddressGiven ? ` --host ${SHELL.quote(host)} --port ${port}` : "";
  return commandLine(command + address + (demo ? " --demo" : ""));
}

/** Asks without the key, and knows a Caretgate by how it refuses. Fails if something else has the address. */
export async function isGatewayAt(url: string): Promise<boolean> {
  try {
    const response = await fetchDirectly(`${url}/v1/models`, {
      redirect: "manual",
      signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
    });
    if (response.status === 401 && asksForKey(await response.json())) return true;
  } catch (caught) {
    if (caught instanceof Error && hasCode(caught.cause, "ECONNREFUSED")) return false;
  }
  throw failure(`${url} does not answer as a Caretgate. Check --host and --port, or use --port 0 to start a new one.`);
}

export async function acceptsKey(url: string, key: GatewayKey): Promise<boolean> {
  return !asksForKey(await bodyAt(`${url}/v1/models`, key));
}

/** Gives nothing unless there is an answer in JSON. */
function bodyAt(url: string, key: GatewayKey): Promise<unknown> {
  return fetchDirectly(url, { headers: { authorization: `Bearer ${key.value}` } })
    .then((response) => response.json())
    .catch(() => undefined);
}

/** Asks the gateway, which checks the wanted names and their `[parameters]`. */
export function targetAt(url: string, key: GatewayKey, wanted: Wanted, settings: Settings): Promise<Target> {
  const get = async <T>(path: string, schema: z.ZodType<T>): Promise<T> => {
    const body = await bodyAt(url + path, key);
    if (asksForKey(body)) {
      throw failure(
        `The gateway at ${url} refuses the key in ${key.file ?? "CARETGATE_API_KEY"}. ` +
          "Use the --data-dir or CARETGATE_API_KEY that it was started with, or `connect` again if you removed the key.",
      );
    }
    const { data } = schema.safeParse(body);
    if (!data) throw failure(refusal.safeParse(body).data?.error.message ?? `${url} did not describe its models.`);
    return data;
  };
  const source: ModelSource = {
    async names() {
      const { data } = await get("/v1/models", listing);
      return data.filter(({ id, alias_of }) => !alias_of || isOwnAlias(id, settings)).map(({ id }) => id);
    },
    async idOf(alias) {
      if (isOwnAlias(alias, settings)) return undefined;
      const { data } = await get("/v1/models", listing);
      return data.find(({ id }) => id.toLowerCase() === alias)?.alias_of ?? undefined;
    },
    async describe(name) {
      const model = await get(`/v1/models/${encodeURIComponent(name)}`, entry);
      return { displayName: model.display_name, contextWindow: model.context_window, parameters: model.parameters };
    },
  };
  return targetOf(url, source, wanted);
}

/** For a gateway that is not running yet. */
export async function targetFromCatalog(url: string, wanted: Wanted, settings: Settings): Promise<Target> {
  await offerSignIn(settings);
  const { openUpstream } = await import("../../app/upstream.ts");
  const upstream = await openUpstream(settings);
  const { catalog } = upstream;
  const source: ModelSource = {
    async names() {
      const models = await catalog.list();
      const names = models.flatMap(({ id, aliases }) => [id, ...aliases.filter((name) => isOwnAlias(name, settings))]);
      // As in the gateway's listing, an alias that cannot run is left out.
      const outcomes = await Promise.allSettled(names.map((name) => catalog.describe(name)));
      return names.filter((_, index) => outcomes[index]?.status === "fulfilled");
    },
    async idOf(alias) {
      if (isOwnAlias(alias, settings)) return undefined;
      return (await catalog.list()).find(({ aliases }) => aliases.some((name) => name.toLowerCase() === alias))?.id;
    },
    describe: (name) => catalog.describe(name),
  };
  try {
    return await targetOf(url, source, wanted);
  } finally {
    await upstream.close();
  }
}

function isOwnAlias(name: string, settings: Settings): boolean {
  return Object.keys(settings["models.aliases"]).some((alias) => alias.toLowerCase() === name.toLowerCase());
}

/** Tells our refusal of a client's key from any other, such as Cursor's of the account's. */
function asksForKey(body: unknown): boolean {
  return refusal.safeParse(body).data?.error.message.includes("`caretgate key`") ?? false;
}
