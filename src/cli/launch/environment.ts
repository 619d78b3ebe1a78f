import type { Client, Setup } from "./client.ts";

/** The inherited variables that the client must not see. */
export function withheld({ conflicts }: Pick<Client, "conflicts">): string[] {
  return Object.keys(process.env).filter(
    (name) => /^(CURSOR_API_KEY|CARETGATE_(SECRET|DATABASE_URL))$/i.test(name) || conflicts?.test(name),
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
