import type { GatewayKey } from "../../app/gateway-key.ts";
import { type Client, KEY_VARIABLE, type Setup } from "./client.ts";

const SECRETS = /^(CURSOR_API_KEY|CARETGATE_(SECRET|DATABASE_URL))$/i;

/** The inherited variables that the client must not see. The gateway's key is one, unless it is the client's `key`. */
export function withheld({ conflicts }: Pick<Client, "conflicts">, key?: GatewayKey): string[] {
  const isKeyInherited = key !== undefined && !key.file;
  return Object.keys(process.env).filter((name) =>
    name.toUpperCase() === KEY_VARIABLE ? !isKeyInherited : SECRETS.test(name) || conflicts?.test(name),
  );
}

/** The variables to set, besides the key. A proxy could not reach the gateway, and would see the key. */
export function variables(env: Setup["env"], url: string): Record<string, string> {
  const host = new URL(url).hostname.replace(/^\[|\]$/g, "");
  const exempt = process.env.no_proxy || process.env.NO_PROXY;
  if (exempt === "*" || !Object.keys(process.env).some((name) => /^(https?|all)_proxy$/i.test(name))) return env;
  const hosts = exempt ? `${exempt},${host}` : host;
  return { ...env, NO_PROXY: hosts, no_proxy: hosts };
}
